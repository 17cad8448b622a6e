import os
import signal
import subprocess
import sys

import pytest
from support.commands import started

from keima.base.process import KILLED, supervise

STAGE = """
import os, sys, time
from keima import KeimaError
from keima.base.process import supervised
with supervised():
    {}
"""
SLOW_TO_SAVE = """try:
        print("started", flush=True)
        time.sleep(60)
    finally:
        time.sleep(0.3)
        print("saved", flush=True)
"""
SUPERVISOR = "import sys, keima.base.process as p; p.supervise(sys.argv[1:], '.')"


def through_a_shell(body):
    """Like DVC, the shell hides the stage's exit status."""
    return ["sh", "-c", '"$0" -c "$1" || exit 255', sys.executable, STAGE.format(body)]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("pass", 0),
        ("raise KeimaError('Bad input.')", 2),
        ("1 / 0", 1),
        ("sys.exit(143)", 143),
        ("os.kill(os.getpid(), 9)", KILLED),
    ],
)
def test_the_supervisor_learns_how_a_stage_ended(tmp_path, body, status):
    assert supervise(through_a_shell(body), tmp_path) == (255 if status else 0, status)


@pytest.mark.parametrize(
    ("number", "send"),
    [(signal.SIGTERM, os.kill), (signal.SIGKILL, os.kill), (signal.SIGINT, os.killpg)],
)
def test_a_stage_saves_and_stops_with_its_supervisor(number, send):
    command = (sys.executable, "-c", SUPERVISOR, *through_a_shell(SLOW_TO_SAVE))
    with started(*command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0) as process:
        assert process.stdout.readline() == b"started\n"
        send(process.pid, number)
        assert process.wait(30) == (-number if number == signal.SIGKILL else 128 + number)
        os.set_blocking(process.stdout.fileno(), number == signal.SIGKILL)  # else it has waited
        assert process.stdout.read() == b"saved\n"
