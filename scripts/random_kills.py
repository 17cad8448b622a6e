"""Kill the `smoke` pipeline at random moments, and compare what it makes with an unbroken run.

    python scripts/random_kills.py --kills 20

The kills are shared out over the set-up and the stages, and each comes at a random time into its
step. The signal is SIGKILL, SIGTERM or Ctrl-C's SIGINT. With `--disk`, every step also meets a full
disk; give it a small file system of its own, such as a tmpfs of 200 MB.
"""

import argparse
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from keima.base.files import path_digest
from keima.base.process import turn_off_telemetry
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table

STEPS = ["set-up", *(stage.name for stage in stage_table(load_recipe("smoke")))]
SIGNALS = [signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT]
SETTINGS = ["--set", "resources={cores: 1, checkpoint_seconds: 0.2}"]


def start(root: Path) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, "-m", "keima", "run", str(root), "--recipe", "smoke", *SETTINGS],
        env=os.environ | {"KEIMA_HOME": f"{root}-home"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )


def run_whole(root: Path) -> dict[str, float]:
    """Return the seconds from the start of each step to that of the next."""
    with start(root) as process:
        assert process.stderr
        times, lines = [time.monotonic()], []
        for line in process.stderr:
            lines.append(line)
            times += [time.monotonic()] * (line.strip() in STEPS)
    if process.returncode:
        sys.exit("".join(lines))
    ends = [*times[1:], time.monotonic()]
    return {step: end - begin for step, begin, end in zip(STEPS, times, ends, strict=False)}


def interrupt(root: Path, step: str, seconds: float, number: signal.Signals | None) -> bool:
    """Stop a run by a signal, or with none by a full disk. Return whether it was stopped."""
    with start(root) as process:
        assert process.stderr
        if step != STEPS[0]:
            any(line.strip() in STEPS[STEPS.index(step) :] for line in process.stderr)
        with suppress(subprocess.TimeoutExpired):
            if process.wait(seconds):
                sys.exit(f"The run failed by itself:\n{process.stderr.read()}")
            return False
        with tempfile.TemporaryFile(dir=root.parent, buffering=0) as ballast:
            if number:
                os.killpg(process.pid, number)
            with suppress(OSError):
                while not number:
                    ballast.write(bytes(1 << 20))
            last_words = process.stderr.read().splitlines()[-1:]
    if not number:
        print(*last_words)
    return process.returncode != 0


def outputs(root: Path) -> dict[str, str]:
    """The report's page is left out, since it tells the time."""
    folders = {name: root / "out" / name for name in STEPS[1:]}
    folders["report"] /= "metrics.json"
    return {name: path_digest(path) for name, path in folders.items()}


def tracked(root: Path) -> Counter[tuple[str, str, int]]:
    """Each MLflow run's name, status and number of points on its curve."""
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{root}-home/mlflow.db")
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    return Counter(
        (
            run.info.run_name,
            run.info.status,
            len(client.get_metric_history(run.info.run_id, "loss")),
        )
        for run in runs
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--disk", type=Path)
    options = parser.parse_args()
    turn_off_telemetry()
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    rng, kills = random.Random(options.seed), 0
    with tempfile.TemporaryDirectory(dir=options.disk) as folder:
        unbroken, broken = Path(folder, "unbroken"), Path(folder, "broken")
        lengths = run_whole(unbroken)
        steps = (STEPS[n * len(STEPS) // options.kills] for n in range(options.kills))
        faults: list[tuple[str, signal.Signals | None]] = [(s, rng.choice(SIGNALS)) for s in steps]
        faults += [(step, None) for step in STEPS if options.disk]
        for step, number in sorted(faults, key=lambda fault: STEPS.index(fault[0])):
            seconds = rng.uniform(0, 0.7 * lengths[step])
            hit = interrupt(broken, step, seconds, number)
            kills += hit
            what = number.name if number else "Full disk"
            print(f"{what} {seconds:.1f} s into {step}{'' if hit else ': too late'}")
        run_whole(broken)
        for name, compare in (("outputs", outputs), ("MLflow runs", tracked)):
            if compare(broken) != compare(unbroken):
                sys.exit(f"The {name} differ:\n{compare(unbroken)}\n{compare(broken)}")
    print(f"After {kills} stops, the outputs and MLflow runs equal those of an unbroken run.")


if __name__ == "__main__":
    main()
