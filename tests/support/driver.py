"""A stand-in for NVIDIA's driver, which tells its version and has no GPU."""

import os
import sys

import pytest

from support.commands import run


def driver(folder, version):
    """The environment that finds it. With None for a version, the library does not load."""
    if sys.platform != "linux":
        pytest.skip("CUDA needs Linux")
    library, source = folder / "libcuda.so.1", folder / "driver.c"
    if version:
        source.write_text(
            f"int cuDriverGetVersion(int* version) {{ *version = {version}; return 0; }}"
        )
        run("cc", "-shared", "-fPIC", "-o", library, source)
    else:
        library.write_text("not a library")
    paths = [str(folder), *filter(None, [os.environ.get("LD_LIBRARY_PATH")])]
    return {"LD_LIBRARY_PATH": os.pathsep.join(paths), "CUDA_VISIBLE_DEVICES": ""}
