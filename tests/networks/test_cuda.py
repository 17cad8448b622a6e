"""The errors about CUDA, with a compiled stand-in for the driver's library."""

import sys

import pytest
from support.commands import run
from support.driver import driver

CHOOSE = """
import sys, torch
from keima.base.errors import one_line_errors
from keima.base.settings import Resources
from keima.networks.hardware import Hardware
torch.version.cuda, torch.cuda.is_available = sys.argv[1] or None, lambda: False
with one_line_errors():
    Hardware.choose(Resources(device="cuda"))
"""


@pytest.mark.parametrize(
    ("supported", "build", "complaint"),
    [
        (12040, "13.0", "12.4, and torch is built for CUDA 13.0. Install a newer driver (580"),
        (12040, "", "This torch is a CPU build. Install a build for CUDA 12.4 or earlier"),
        (12040, "12.6", "The NVIDIA driver shows no GPU"),
        (None, "13.0", "There is no NVIDIA driver here"),
    ],
)
def test_the_error_names_the_driver(tmp_path, supported, build, complaint):
    result = run(sys.executable, "-c", CHOOSE, build, env=driver(tmp_path, supported), status=2)
    assert complaint in result.stderr
