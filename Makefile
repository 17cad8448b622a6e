# `make run` and `make test` install into .venv first, where needed.

PYTHON ?= python3
# For a particular torch build: make install TORCH_INDEX=https://download.pytorch.org/whl/cpu
TORCH_INDEX ?=
# ON makes compiler warnings fail the install.
WERROR ?= OFF

# make images REGISTRY=registry.example.com/team/ ENGINE=podman CUDA=12.6
CUDA ?= 13.0
ENGINE ?= docker
REGISTRY ?=
TAG ?= latest

# The tests that `make test` runs. CI adds some slow ones: MARKS='not slow or ci'
MARKS ?= not slow

# The cluster for `make test-cluster`, on which `keima cluster setup` has run.
CONTEXT ?=
NAMESPACE ?= kubeflow

BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NATIVE := $(shell find src/native tests/native -name '*.cpp' -o -name '*.hpp')
BUILD := --no-build-isolation --config-settings=build-dir=build/editable \
    --config-settings=cmake.define.KEIMA_WERROR=$(WERROR)
PYTEST := $(BIN)/pytest --numprocesses=2 --dist=worksteal

.PHONY: install run test test-full test-cluster lint lint-python lint-page lint-format lint-native \
    format images local-image

install: .venv/installed
	@$(BIN)/keima init

run: .venv/runnable
	@$(BIN)/keima run

test: .venv/installed .venv/oldest-kfp .venv/katrain
	$(PYTEST) -m '$(MARKS)'

test-full: .venv/installed .venv/oldest-kfp .venv/katrain
	$(PYTEST) -m ''

test-cluster: .venv/installed
	@test -n '$(CONTEXT)' || { echo 'Name a context of kubectl: CONTEXT=kind-kind' >&2; exit 2; }
	KEIMA_TEST_CONTEXT='$(CONTEXT)' KEIMA_TEST_NAMESPACE='$(NAMESPACE)' $(PYTEST) tests/backend

lint: lint-python lint-page lint-native

lint-python: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

lint-page: node_modules
	npm run --silent lint

lint-format: .venv/installed
	@$(BIN)/clang-format --dry-run --Werror $(NATIVE)

lint-native: lint-format
	$(BIN)/python -m pip wheel --quiet --disable-pip-version-check --no-deps --no-build-isolation \
	    --wheel-dir build/lint --config-settings=build-dir=build/lint \
	    --config-settings=cmake.define.KEIMA_WERROR=ON .

format: .venv/installed node_modules
	npm run --silent format
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(NATIVE)

images:
	$(ENGINE) build --file dockerfiles/Dockerfile --target cpu --tag $(REGISTRY)keima-cpu:$(TAG) .
	$(ENGINE) build --file dockerfiles/Dockerfile --target cuda --tag $(REGISTRY)keima-cuda:$(TAG) \
	    --build-arg CUDA=$(CUDA) $(if $(TORCH_INDEX),--build-arg TORCH_INDEX=$(TORCH_INDEX)) .

# Docker Desktop's cluster sees Docker's own images. kind and minikube need a copy.
local-image:
	$(ENGINE) build --file dockerfiles/Dockerfile --target cpu --tag keima-cpu:local .
	@context=$$(kubectl config current-context); case $$context in \
	    kind-*) kind load docker-image keima-cpu:local --name $${context#kind-};; \
	    minikube) minikube image load keima-cpu:local;; \
	esac

.venv/ready: constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
	    { echo 'Keima needs Python 3.11 or later. Name one: make PYTHON=python3.12' >&2; exit 2; }
	@echo '#include <span>' | $(CXX) -std=c++20 -fsyntax-only -x c++ - 2>/dev/null || \
	    { echo 'Keima needs a C++20 compiler. Install g++ 11, clang 14 or later.' >&2; exit 2; }
	@echo 'Installing into .venv. The first time takes a few minutes.' >&2
	$(PYTHON) -m venv .venv
	$(PIP) $(if $(TORCH_INDEX),--extra-index-url $(TORCH_INDEX)) torch
	$(PIP) nanobind scikit-build-core cmake ninja
	@touch $@

.venv/runnable: .venv/ready pyproject.toml CMakeLists.txt $(NATIVE)
	$(PIP) $(BUILD) --editable .
	@touch $@

# With chess, Kubeflow, Ray, ONNX, the linters and the tests' packages.
.venv/installed: .venv/ready pyproject.toml CMakeLists.txt $(NATIVE)
	$(PIP) $(BUILD) --editable '.[chess,dev,distributed,kubeflow,onnx]'
	@touch $@ .venv/runnable

# The linters of the web page.
node_modules: package-lock.json
	npm ci --silent --no-audit --no-fund --ignore-scripts
	@touch $@

# The schemas of KFP 2.5, the oldest backend. They cannot be installed beside the SDK's own.
.venv/oldest-kfp: .venv/ready
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target $@ \
	    kfp-pipeline-spec==0.6.0 kfp-kubernetes==1.5.0
	@touch $@

# For its engine class alone, so without the packages of its windows and sounds.
.venv/katrain: .venv/ready
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-deps --upgrade --target $@ \
	    KaTrain==1.20.0 Kivy==2.3.1 pysgf==1.0.0 chardet==5.2.0 filetype==1.2.0
	@touch $@
