"""Less time spent on handing memory back."""

import atexit
import ctypes
import gc
import os
import platform

# By glibc's number for each, and its variable.
_THRESHOLDS = {(-1, "MALLOC_TRIM_THRESHOLD_"): 512 << 20, (-3, "MALLOC_MMAP_THRESHOLD_"): 32 << 20}


def keep_freed_memory() -> None:
    """For this process and its children. Getting the pages again costs more than filling them."""
    if platform.libc_ver()[0] == "glibc":
        for (number, variable), size in _THRESHOLDS.items():
            if variable not in os.environ:
                os.environ[variable] = str(size)
                ctypes.CDLL(None).mallopt(number, size)


def collect_garbage_rarely() -> None:
    """Going through all that torch and MLflow import takes two seconds, and one more at exit."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
