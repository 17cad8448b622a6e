"""The NVIDIA driver, and whether torch's CUDA build can run on it."""

import ctypes
import re

_OLDEST_DRIVERS = {12: 525, 13: 580}
"""The oldest version of the NVIDIA driver that supports each major version of CUDA.

A program built for CUDA runs on any driver that supports the same major version or a later one.
"""
_OLDEST_CARD_OF_CUDA_13 = (7, 5)
_BUILD_FOR_OLD_CARDS = (
    "a torch for CUDA 12.6: `make install TORCH_INDEX=https://download.pytorch.org/whl/cu126` "
    "in a fresh checkout, or `make images CUDA=12.6`."
)


def driver_cuda() -> tuple[int, int] | None:
    """Return the newest CUDA version that the driver supports, or None if there is no driver."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    return version.value // 1000, version.value % 1000 // 10


def has_usable_cuda() -> bool:
    """Return whether torch finds a CUDA device, and has kernels that run on it."""
    import torch  # slow to import, and the engine calls `driver_cuda` to see if it needs torch

    return torch.cuda.is_available() and _has_kernels()


def _has_kernels() -> bool:
    """Return whether this build of torch has code for the current GPU's compute capability.

    Machine code (`sm_80`) runs on later cards of the same major version, and intermediate code
    (`compute_80`) on all later cards. A ROCm build names its cards otherwise, and is not checked.
    """
    import torch

    if torch.version.hip:
        return True
    card = torch.cuda.get_device_capability()
    for name in torch.cuda.get_arch_list():
        if found := re.match(r"(sm|compute)_(\d+)(\d)", name):
            built = int(found[2]), int(found[3])
            if built <= card and (found[1] == "compute" or built[0] == card[0]):
                return True
    return False


def why_no_cuda() -> str:
    """Return a message that explains why torch cannot use a CUDA device, and how to fix that."""
    import torch

    if torch.cuda.is_available():
        card = torch.cuda.get_device_capability()
        is_old = card < _OLDEST_CARD_OF_CUDA_13
        return (
            f"This torch has no kernels for the {torch.cuda.get_device_name()}, whose compute "
            f"capability is {card[0]}.{card[1]}. Install "
            + (_BUILD_FOR_OLD_CARDS if is_old else "a newer torch, built for the newest CUDA.")
        )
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
