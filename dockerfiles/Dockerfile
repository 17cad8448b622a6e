# Two targets, `cpu` and `cuda`, which differ in their torch. `make images` builds both.
# constraints.txt pins the Python packages, and torch chooses its own CUDA libraries.
ARG BASE=python:3.11.14-slim-bookworm


FROM ${BASE} AS wheel
# For installing packages through a mirror.
ARG PIP_CERT PIP_FIND_LINKS PIP_INDEX_URL
RUN apt-get update && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*
COPY constraints.txt /
RUN python3 -m venv /tools && /tools/bin/pip install --no-cache-dir --constraint /constraints.txt \
    cmake nanobind ninja scikit-build-core
COPY . /source
RUN PATH=/tools/bin:$PATH pip wheel --no-deps --no-build-isolation --wheel-dir /wheel /source


FROM ${BASE} AS runtime
# A workspace is a git repository, and a shared volume may report any owner for it.
RUN apt-get update && apt-get install --yes --no-install-recommends git gnugo \
    && rm -rf /var/lib/apt/lists/* \
    && git config --system safe.directory '*' \
    && useradd --create-home --uid 1000 keima \
    && python3 -m venv /opt/keima
COPY constraints.txt /opt/keima/
ENV PATH=/opt/keima/bin:/usr/local/bin:/usr/bin:/bin \
    PIP_CONSTRAINT=/opt/keima/constraints.txt \
    PIP_NO_CACHE_DIR=1 \
    PYTHONPATH=/keima/plugins \
    PYTHONUNBUFFERED=1 \
    DVC_NO_ANALYTICS=1 \
    RAY_USAGE_STATS_ENABLED=0 \
    MLFLOW_DISABLE_TELEMETRY=true \
    MLFLOW_MODEL_CATALOG_URI=
WORKDIR /home/keima
CMD ["keima", "--help"]


FROM runtime AS cpu
ARG PIP_CERT PIP_FIND_LINKS PIP_INDEX_URL
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN PIP_EXTRA_INDEX_URL=$TORCH_INDEX pip install torch
COPY --from=wheel /wheel /opt/wheel
RUN pip install "$(echo /opt/wheel/*.whl)[chess,distributed,kubeflow]"
USER 1000:1000


# torch brings the CUDA libraries, so a node needs only its driver: 580 or later for CUDA 13, and
# 525 or later for CUDA 12. torch.compile needs a compiler when it runs.
FROM runtime AS cuda
RUN apt-get update && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/*
ARG PIP_CERT PIP_FIND_LINKS PIP_INDEX_URL
ARG CUDA=13.0
ARG TORCH_INDEX
RUN PIP_EXTRA_INDEX_URL=${TORCH_INDEX:-https://download.pytorch.org/whl/cu$(echo $CUDA | tr -d .)} \
    pip install torch \
    && python3 -c "import torch; assert torch.version.cuda == '$CUDA', 'no torch for CUDA $CUDA'"
COPY --from=wheel /wheel /opt/wheel
RUN pip install "$(echo /opt/wheel/*.whl)[chess,distributed,kubeflow]"
# Some clusters mount the driver here.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000:1000
