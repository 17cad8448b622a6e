"""Keima's speed against Pachi's and KataGo's, and the time from `keima gtp` to its first move.

    python benchmarks/peers.py --pachi PATH --katago PATH --network b6c96.bin.gz

Pachi's flat Monte Carlo engine plays its default playouts and does nothing else, and so does
`keima bench`; its simulations also walk a tree. Beside KataGo, Keima gets a network of b6c96's size
with random weights, and each takes the batch that suits it best.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from pairs import compare, simulations_per_second, use_one_core

from keima.go.coordinates import from_vertex
from keima.go.match_state import MatchState
from keima.models.resolve import shipped_models
from keima.networks.rollout import RolloutPolicy
from keima.networks.settings import ZeroArchitecture
from keima.networks.zero import ZeroNetwork
from keima.pipeline.diagnostics.timings import rollouts_per_second
from keima.players.engine.external import GtpBot

_OPENING = ("Q16", "D4", "Q3", "D17", "R5", "C15", "F3", "C6")
_PACHI = {
    "Pachi's bare playouts": ("montecarlo", "playout=moggy,gamelen=600"),
    "Pachi's simulations": ("uct", "threads=1,pondering=0"),
}
_VISITS = 200
_KATAGO = f"""
rules = chinese
maxVisits = {_VISITS}
numSearchThreads = 1
numEigenThreadsPerModel = 1
ponderingEnabled = false
allowResignation = false
resignThreshold = -1
searchFactorAfterOnePass = 1
logAllGTPCommunication = false
logSearchInfo = false
logToStderr = false
"""


def seconds_for(engine: GtpBot, command: str) -> float:
    started = time.perf_counter()
    engine.ask(command)
    return time.perf_counter() - started


def beside_pachi(pachi: str, size: int) -> None:
    policy = RolloutPolicy.load(shipped_models(size) / "rollout-policy")
    count = 1_500_000 // size**2

    def ours() -> float:
        return rollouts_per_second(policy, size, seconds=1.5)[0]

    def theirs(peer: GtpBot) -> float:
        for command in (f"boardsize {size}", "clear_board", "komi 7.5"):
            peer.ask(command)
        return count / seconds_for(peer, "genmove b")

    for name, (engine, options) in _PACHI.items():
        with closing(GtpBot([pachi, "-e", engine, "-t", f"={count}", options])) as peer:
            compare(
                f"Rollouts a second, {size}x{size}", ours, name, partial(theirs, peer), rounds=3
            )


def beside_katago(katago: str, network: str, folder: Path) -> None:
    ZeroNetwork.new(ZeroArchitecture.for_any_board(6, 96), 19, 7.5, seed=0).save(folder)
    (config := folder / "gtp.cfg").write_text(_KATAGO)
    moves = tuple((1 + n % 2, from_vertex(vertex, 19)) for n, vertex in enumerate(_OPENING))

    def ours(batch: int) -> float:
        player = f"alphago,from={folder},sims={_VISITS},leaves_per_batch={batch}"
        return simulations_per_second(player, MatchState(moves=moves))

    def theirs(threads: int) -> float:
        command = [katago, "gtp", "-model", network, "-config", str(config)]
        with closing(GtpBot([*command, "-override-config", f"numSearchThreads={threads}"])) as peer:
            for number, vertex in enumerate(_OPENING):
                peer.ask(f"play {'bw'[number % 2]} {vertex}")
            return _VISITS / seconds_for(peer, "genmove b")

    batch, threads = max((1, 4, 8), key=ours), max((1, 2, 4, 8), key=theirs)
    what, peer = f"Visits a second, {batch} at a time", f"KataGo with {threads} search threads"
    compare(what, partial(ours, batch), peer, partial(theirs, threads), rounds=3)


def start_up(command: str) -> float:
    """The seconds from the start of `keima gtp` to its answer."""
    engine = [sys.executable, "-m", "keima", "gtp", "alphago,from=shipped,sims=1"]
    started = time.perf_counter()
    with subprocess.Popen(engine, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ours:
        assert ours.stdin
        assert ours.stdout
        print(command, file=ours.stdin, flush=True)
        ours.stdout.readline()
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--pachi", "--katago", "--network"):
        parser.add_argument(option)
    options = parser.parse_args()
    use_one_core()
    for size in (19, 9) if options.pachi else ():
        beside_pachi(options.pachi, size)
    if options.katago:
        with tempfile.TemporaryDirectory() as folder:
            beside_katago(options.katago, options.network, Path(folder))
    for command in ("name", "genmove b"):
        seconds = statistics.median(start_up(command) for _ in range(5))
        print(f"From start to the answer to {command!r}: {seconds:.2f} s.")


if __name__ == "__main__":
    main()
