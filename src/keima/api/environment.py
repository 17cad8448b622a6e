"""The environment variables that the Python API sets for the length of one call."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from keima.base.process import name_the_user, turn_off_telemetry


@contextmanager
def temporary_environment() -> Iterator[None]:
    """Set the environment variables that Keima needs for the `with` block, and then restore them.

    This turns off the telemetry of Keima's dependencies, and unsets FORCE_COLOR.
    """
    before = dict(os.environ)
    try:
        turn_off_telemetry()
        name_the_user()
        # A Jupyter kernel sets this, and stages would send it ten progress bars a second.
        os.environ.pop("FORCE_COLOR", None)
        yield
    finally:
        for name in os.environ.keys() - before.keys():
            os.environ.pop(name, None)
        os.environ.update(before)
