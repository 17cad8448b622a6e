"""Keeps glibc from handing each batch's memory back to the system."""

import ctypes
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
