"""Running `keima stage` in a task's pod, and telling a crash from a failure that would repeat."""

import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from keima.base.errors import BAD_INPUT, TERMINATION_LOG, KeimaError
from keima.pipeline.cluster.retries import TransientError, count_memory_kills, out_of_memory
from keima.stages.table import Stage


def run_stage_process(stage: Stage, arguments: Sequence[str]) -> None:
    """Run `keima ARGUMENTS`, and raise TransientError if it crashes.

    SIGTERM and SIGINT are forwarded to it, so that it can save a checkpoint, and then end this
    process too. If it reports bad input, this process exits as it did.
    """
    memory_kills, received = count_memory_kills(), list[int]()

    def forward(number: int, _frame: object) -> None:
        received.append(number)
        process.send_signal(number)

    # torchrun hides the exit status of its ranks, so bad input is recognised by this file.
    with tempfile.NamedTemporaryFile() as error_file:
        environment = os.environ | {TERMINATION_LOG: error_file.name}
        process = subprocess.Popen([sys.executable, "-m", "keima", *arguments], env=environment)
        previous = {each: signal.signal(each, forward) for each in (signal.SIGTERM, signal.SIGINT)}
        status = process.wait()
        for number, handler in previous.items():
            signal.signal(number, handler)
        has_bad_input = bool(Path(error_file.name).stat().st_size)
    if not status:
        return
    if received:
        raise SystemExit(128 + received[0])
    if count_memory_kills() > memory_kills:
        raise KeimaError(out_of_memory(stage.kind))
    if has_bad_input:
        raise SystemExit(BAD_INPUT)
    how = f"was killed by signal {-status}" if status < 0 else f"crashed with status {status}"
    raise TransientError(f"Its process {how}.")
