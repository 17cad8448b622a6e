"""Train each method of docs/compare.md for about ten minutes of one core, and rate them together.

    python benchmarks/methods.py runs/methods

All have a network of one shape, on 9x9. Those that need an initial policy share the imitation
policy, trained on the starter games. The same command resumes.
"""

import argparse
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from keima.base.settings import Resources
from keima.base.workers import map_in_order

_ONE_CORE = ("resources.cores=1", "resources.devices=1")
_SETTINGS = {
    "quick": (
        "sl_policy.network={depth: 4, width: 32, batch_norm: false, global_pooling: true}",
        "sl_policy={steps: 8000, learning_rate: 0.004, weight_decay: 0.05, evaluate_every: 2000}",
        "rl_policy={steps: 240, learning_rate: 0.0002, schedule: linear, pool_every: 40}",
        "rl_policy={evaluate_every: 240, test_openings: 50}",
        "rl_policy={method: reinforce, optimizer: adamw, sharpness_rate: 0.04}",
        "value_games.games=12000",
        "value={steps: 5000, weight_decay: 0.05, evaluate_every: 1000, archive_share: 0}",
    ),
    "zero-quick": ("generations=13", "zero.network={value_head: territory, encoder: history}"),
}
_SHARED = ("ingest", "sl-policy", "rollout-policy")
_SECONDS = "seconds.txt"


@dataclass(frozen=True)
class Method:
    player: str
    stages: tuple[str, ...]
    settings: tuple[str, ...] = ()
    recipe: str = "quick"


def _by_playing(*settings: str) -> Method:
    return Method("policy,priors=rl", ("rl-policy",), settings)


def _zero(search: str) -> Method:
    return Method("zero,sims=24", ("zero-1-13",), (f"zero.search.method={search}",), "zero-quick")


METHODS = {
    "imitation": Method("policy", _SHARED),
    "gumbel": _zero("gumbel"),
    "puct": _zero("puct"),
    "reinforce": _by_playing(),
    "clipped": _by_playing("rl_policy.probability_cap=0.8"),
    "actor-critic": _by_playing("rl_policy.method=actor-critic"),
    "q-state-action": _by_playing("rl_policy={method: q-learning, sharpness_rate: 0}"),
    "q-after-state": Method(
        "q",
        ("rl-policy", "value-games", "value"),
        ("rl_policy.steps=1", "value_games.random_share=0.05"),
    ),
    "weighted": Method("policy", ("sl-policy",), ("sl_policy.weighting=result",)),
}


def keima(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "keima", *map(str, arguments)], check=True)


def train(folder: Path, name: str) -> float:
    """Return the processor seconds of its own stages."""
    method, root = METHODS[name], folder / name
    if not (root / _SECONDS).exists():
        settings = (*_ONE_CORE, *_SETTINGS[method.recipe], *method.settings)
        keima("init", root, "--recipe", method.recipe, *(f"--set={each}" for each in settings))
        for stage in _SHARED if method.recipe == "quick" and name != "imitation" else ():
            start = folder / "imitation/out" / stage
            shutil.copytree(start, root / "out" / stage, dirs_exist_ok=True)
        before = os.times().children_user
        for stage in method.stages:
            keima("stage", stage, "--workspace", root)
        (root / _SECONDS).write_text(f"{os.times().children_user - before:.0f}")
    return float((root / _SECONDS).read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--games", type=int, default=20, help="for each pairing")
    options = parser.parse_args()
    folder = options.folder
    train(folder, "imitation")
    seconds = list(map_in_order(partial(train, folder), list(METHODS), Resources().core_count()))
    players = [f"{each.player},from={folder / name},name={name}" for name, each in METHODS.items()]
    keima("tournament", *reversed(players), "--games", options.games, "--out", folder / "games")
    for name, spent in zip(METHODS, seconds, strict=True):
        print(f"{name}: {spent / 60:.1f} minutes of training")


if __name__ == "__main__":
    main()
