"""Keima's speed against Pachi's and KataGo's, and the time from `keima gtp` to its first move.

    python benchmarks/peers.py --pachi PATH --katago PATH --network b6c96.bin.gz

Pachi's flat Monte Carlo engine plays its default playouts and does nothing else, and so does
`keima bench`; its simulations also walk a tree. KataGo has one network, as `zero` has, and
`alphago` has two. Each gets b6c96's size and random weights, and takes eight leaves at a time.
"""

import argparse
import statistics
import sys
import tempfile
import time
from contextlib import closing
from functools import partial
from pathlib import Path

from pairs import compare, simulations_per_second, use_one_core

from keima.diagnostics.timings import rollouts_per_second
from keima.engine.external import GtpBot
from keima.go.coordinates import from_vertex
from keima.go.match_state import MatchState
from keima.networks.model_files import Description
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.networks.rollout import RolloutPolicy
from keima.networks.settings import Architecture, ZeroArchitecture
from keima.networks.zero import ZeroNetwork
from keima.pretrained.model_paths import shipped_models

_OPENING = ("Q16", "D4", "Q3", "D17", "R5", "C15", "F3", "C6")
_PACHI = {
    "Pachi's bare playouts": ("montecarlo", "playout=moggy,gamelen=600"),
    "Pachi's simulations": ("uct", "threads=1,pondering=0"),
}
_VISITS = 300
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
    shape = Architecture(trunk="residual", depth=6, width=96, global_pooling=True)
    policy = PolicyNetwork(Description(kind="policy", size=19, architecture=shape))
    policy.save(folder / "sl-policy")
    ValueNetwork.shaped_like(policy, "pooled", 7.5).save(folder / "value")
    (folder / "rollout-policy").symlink_to(shipped_models(19) / "rollout-policy")
    (folder / "params.yaml").write_text("search: {mixing: 0}")
    both = ZeroArchitecture(depth=6, width=96, global_pooling=True, policy_head="pointwise")
    ZeroNetwork.new(both, 19, 7.5, seed=0).save(folder / "zero")
    # Random weights give flat priors. Sharpened, they make a tree as deep as a real one.
    keys = "uses=vp,expansion_threshold=1,prior_temperature=0.1,exploration=2"
    players = {
        "two networks": f"alphago,from={folder},{keys}",
        "one network": f"zero,from={folder / 'zero'}",
    }
    (config := folder / "gtp.cfg").write_text(_KATAGO)
    moves = tuple((1 + n % 2, from_vertex(vertex, 19)) for n, vertex in enumerate(_OPENING))
    state = MatchState(moves=moves)

    with closing(GtpBot([katago, "gtp", "-model", network, "-config", str(config)])) as peer:

        def theirs() -> float:
            plays = (f"play {'bw'[n % 2]} {vertex}" for n, vertex in enumerate(_OPENING))
            for command in ("clear_board", "clear_cache", *plays):
                peer.ask(command)
            return _VISITS / seconds_for(peer, "genmove b")

        for what, player in players.items():
            ours = partial(simulations_per_second, f"{player},sims={_VISITS}", state)
            compare(f"Visits a second, {what}", ours, "KataGo", theirs, rounds=3)


def first_move() -> float:
    command = [sys.executable, "-m", "keima", "gtp", "alphago,from=shipped,uses=rvp"]
    with closing(GtpBot(command)) as ours:
        return seconds_for(ours, "genmove b")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for option in ("--pachi", "--katago", "--network"):
        parser.add_argument(option, required=True)
    options = parser.parse_args()
    use_one_core()
    for size in (19, 9):
        beside_pachi(options.pachi, size)
    with tempfile.TemporaryDirectory() as folder:
        beside_katago(options.katago, options.network, Path(folder))
    seconds = statistics.median(first_move() for _ in range(3))
    print(f"From start to the first move, 2 s of search included: {seconds:.1f} s.")


if __name__ == "__main__":
    main()
