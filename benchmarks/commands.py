"""The time of each command, on a small and a large input, beside the work that it cannot avoid.

    python benchmarks/commands.py KGS-2018_12-19-1992-.tar.gz
    python benchmarks/commands.py KGS-2018_12-19-1992-.tar.gz --only review evaluate

Each command runs in a new process on one core, in an empty folder with its own MLflow store. Where
it evaluates a network, the unavoidable work is the time inside that network, in the same process.
The output is a Markdown table.
"""

import argparse
import atexit
import os
import runpy
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from keima.networks.inference import NetworkEvaluator

_CHILD, _NETWORK_SECONDS = "--child", "network-seconds"
_PREDICT = (
    "from keima.go import Game; from keima.models import load_model; "
    "load_model('shipped').predict([Game(19)] * {count})"
)
_SEARCH = "from keima.api import search; from keima.go import Game; search(Game(19), sims={count})"
_LIBRARIES = "import mlflow, pytorch_lightning, torch"


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float
    network_seconds: float


Row = tuple[str, Cost, str, float]
"""A command's title and cost, and the name and the seconds of its unavoidable work."""


def measure(*command: object, stdin: str = "") -> Cost:
    (record := Path(_NETWORK_SECONDS)).write_text("0", encoding="utf-8")
    (given := Path("stdin")).write_text(stdin, encoding="utf-8")
    with given.open("rb") as lines, tempfile.TemporaryFile() as log:
        started = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdin=lines, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            log.seek(0)
            sys.exit(log.read().decode())
    return Cost(seconds, usage.ru_maxrss / 1000, float(record.read_text(encoding="utf-8")))


def with_network(title: str, *arguments: object, stdin: str = "") -> Row:
    """Measure a command of Keima's, or Python code after `-c`, and the time in its networks."""
    cost = measure(sys.executable, __file__, _CHILD, *arguments, stdin=stdin)
    return title, cost, "The network", cost.network_seconds


def run_as_child(arguments: list[str]) -> None:
    times: list[float] = []
    NetworkEvaluator.observers.append(lambda _, __, seconds: times.append(seconds))
    record = Path(_NETWORK_SECONDS).absolute()
    atexit.register(lambda: record.write_text(str(sum(times)), encoding="utf-8"))
    if arguments[0] == "-c":
        exec(arguments[1])
    else:
        sys.argv = ["keima", *arguments]
        runpy.run_module("keima", run_name="__main__")


def match(archive: Path) -> Iterator[Row]:
    for player in ("policy", "alphago,sims=64"):
        for games in (2, 20):
            options = ("--size=19", f"--games={games}", "--seed=2027")
            yield with_network(
                f"`match` of `{player}`, {games} games", "match", *[player] * 2, *options
            )


def review(archive: Path) -> Iterator[Row]:
    from keima.data.archives import find_sources, sgf_files
    from keima.go.record import Record
    from keima.go.sgf import read_sgf, write_sgf

    games = (next(read_sgf(content)) for _, content in sgf_files(find_sources([archive])[0]))
    (game,) = islice((g for g in games if isinstance(g, Record) and len(g.actions) >= 300), 1)
    for moves in (30, 300):
        text = write_sgf(replace(game, actions=game.actions[:moves]))
        Path("game.sgf").write_text(text, encoding="utf-8")
        yield with_network(f"`review`, {moves} moves", "review", "game.sgf")


def evaluate(archive: Path) -> Iterator[Row]:
    ingest = measure("keima", "ingest", archive, "--out=store")
    for count in (500, 5_000):
        title = f"`evaluate shipped`, {count:,} positions of a month"
        _, cost, _, network = with_network(
            title, "evaluate", "shipped", archive, f"--positions={count}"
        )
        yield title, cost, "The network, and `ingest`", network + ingest.seconds


def engines(archive: Path) -> Iterator[Row]:
    for count in (400, 4_000):
        player, query = f"alphago,sims={count}", '"boardXSize": 19, "boardYSize": 19, "moves": []'
        yield with_network(
            f"`gtp`, a move at {count:,} simulations", "gtp", player, stdin="genmove b\n"
        )
        line = f'{{"id": "a", "rules": "chinese", {query}}}\n'
        yield with_network(f"`analysis`, {count:,} visits", "analysis", player, stdin=line)
        yield with_network(
            f"`api.search`, {count:,} simulations", "-c", _SEARCH.format(count=count)
        )


def predict(archive: Path) -> Iterator[Row]:
    for count in (1, 1_000):
        title = f"`load_model` and `predict`, a batch of {count:,}"
        yield with_network(title, "-c", _PREDICT.format(count=count))


def run(archive: Path) -> Iterator[Row]:
    imports = (
        "Importing torch, Lightning and MLflow once",
        measure(sys.executable, "-c", _LIBRARIES).seconds,
    )
    yield "`run --recipe smoke`", measure("keima", "run", "smoke", "--recipe=smoke"), *imports
    status = measure(sys.executable, "-m", "dvc", "--cd", "smoke", "status")
    yield (
        "`run`, with nothing to do",
        measure("keima", "run", "smoke"),
        "`dvc status`",
        status.seconds,
    )
    changed = measure("keima", "run", "smoke", "--set=search.mixing=0.25")
    yield "`run`, after a change to `search.mixing`", changed, *imports


GROUPS: dict[str, Callable[[Path], Iterator[Row]]] = {
    each.__name__: each for each in (match, review, evaluate, engines, predict, run)
}


def main() -> None:
    from pairs import use_one_core

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path, help="A month of 19x19 games.")
    parser.add_argument("--only", nargs="+", choices=GROUPS, default=list(GROUPS))
    options = parser.parse_args()
    archive = options.archive.absolute()
    use_one_core()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        os.environ["KEIMA_HOME"] = str(Path(folder, "home"))
        measure("keima", "match", "random", "random", "--games=2")  # this creates the MLflow store
        print("| Command | Seconds | Peak MB | Its unavoidable work | Seconds | Ratio |")
        print("|---|---|---|---|---|---|")
        for name in options.only:
            for title, cost, work, seconds in GROUPS[name](archive):
                ratio = f"{cost.seconds / seconds:.2f}" if seconds > 0.1 else ""
                own = f"{cost.seconds:.1f} | {cost.megabytes:.0f}"
                print(f"| {title} | {own} | {work} | {seconds:.1f} | {ratio} |", flush=True)


if __name__ == "__main__":
    run_as_child(sys.argv[2:]) if sys.argv[1:2] == [_CHILD] else main()
