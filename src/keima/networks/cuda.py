"""The NVIDIA driver, and whether torch's CUDA build can run on it."""

import ctypes

_OLDEST_DRIVERS = {12: 525, 13: 580}
"""The oldest version of the NVIDIA driver that supports each major version of CUDA.

A program built for CUDA runs on any driver that supports the same major version or a later one.
"""


def driver_cuda() -> tuple[int, int] | None:
    """Return the newest CUDA version that the driver supports, or None if there is no driver."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return version.value // 1000, version.value % 1000 // 10


def why_no_cuda() -> str:
    """Return a message that explains why torch finds no CUDA device, and how to fix that."""
    import torch  # slow to import, and the engine calls `driver_cuda` to see if it needs torch

    driver, build = driver_cuda(), torch.version.cuda
    if driver is None:
        return (
            "There is no NVIDIA driver here. Install one, give the container a GPU, "
            "or set resources.device to cpu."
        )
    supported = "{}.{}".format(*driver)
    if build is None:
        return (
            f"This torch is a CPU build. Install a build for CUDA {supported} or earlier, "
            "which the NVIDIA driver supports, or use the CUDA image."
        )
    if (major := int(build.partition(".")[0])) > driver[0]:
        oldest = f" ({_OLDEST_DRIVERS[major]} or later)" if major in _OLDEST_DRIVERS else ""
        return (
            f"The NVIDIA driver supports CUDA {supported}, and torch is built for CUDA {build}. "
            f"Install a newer driver{oldest}, or a torch for CUDA {driver[0]} "
            "(`make images CUDA=VERSION`, or `make install TORCH_INDEX=URL`)."
        )
    return "The NVIDIA driver shows no GPU. Check `nvidia-smi` and CUDA_VISIBLE_DEVICES."
