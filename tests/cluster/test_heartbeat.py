import signal
import subprocess
import sys

import pytest
from support.commands import started

from keima.pipeline.cluster.heartbeat import beating

RANK = """
import pathlib, sys, time
from keima.pipeline.cluster.heartbeat import stop_without
stop_without(pathlib.Path(sys.argv[1]), patience=1)
print(flush=True)
time.sleep(600)
"""


def test_a_rank_stops_only_when_its_launcher_has(tmp_path):
    with started(sys.executable, "-c", RANK, tmp_path / "beat", stdout=subprocess.PIPE) as rank:
        with beating(tmp_path / "beat", interval=0.05):
            rank.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                rank.wait(3.5)
        assert rank.wait(60) == -signal.SIGTERM
