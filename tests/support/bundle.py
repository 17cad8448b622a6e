"""Running a bundle as another team would: with NumPy and ONNX Runtime, and nothing else."""

import json
import sysconfig
import tempfile
import venv
from importlib.metadata import distribution
from pathlib import Path

from support.commands import run

_LISTING = """
import pkgutil, site
print(*(module.name for module in pkgutil.iter_modules(site.getsitepackages())))
"""


def run_bare(*arguments, cwd=None, status=0):
    """Run Python in a new virtual environment, which has links to those two packages alone."""
    with tempfile.TemporaryDirectory() as root:
        venv.create(root, symlinks=True)
        packages = Path(sysconfig.get_path("purelib", "venv", {"base": root}))
        for name in ("numpy", "onnxruntime"):
            for folder in distribution(name).locate_file("").glob(f"{name}[.-]*"):
                (packages / folder.name).symlink_to(folder)  # its metadata and shared libraries
            (packages / name).symlink_to(distribution(name).locate_file(name))
        python = (Path(root, "bin/python"), "-E", "-s", "-B")
        assert run(*python, "-c", _LISTING, cwd=root).stdout.split() == ["numpy", "onnxruntime"]
        missing = run(*python, "-c", "import keima", cwd=cwd or root, status=1)
        assert "No module named 'keima'" in missing.stderr
        return run(*python, *arguments, cwd=cwd or root, status=status)


def bare_prediction(bundle, *arguments):
    """What the bundle's `predict.py` gives for the moves and options, once its vectors pass."""
    return json.loads(run_bare(Path(bundle, "predict.py").absolute(), "--json", *arguments).stdout)
