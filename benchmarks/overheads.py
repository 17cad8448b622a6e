"""Self-play and training against the bare network, and its convolutions against torch's.

    python benchmarks/overheads.py KGS-2019_01-19-2095-.tar.gz

The network is the pretrained 19x19 policy, which is that of the `cpu` recipe. The last
comparisons train the pretrained policy-value network, beside plain torch in each of its forms.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import torch
import torch.nn.functional as F
from pairs import compare, rate, use_one_core

from keima.base.settings import Resources
from keima.data.ingest import open_games
from keima.data.positions import PositionDataset
from keima.go import Game
from keima.go.planes import encode
from keima.models.resolve import SHIPPED_POLICY_VALUE, shipped_models
from keima.networks.convolution import Convolution
from keima.networks.hardware import Hardware
from keima.networks.networks import PolicyNetwork
from keima.networks.torch_backend import network_evaluator
from keima.networks.trunks import train_in_16_bits
from keima.networks.zero import ZeroNetwork
from keima.players.policy import PolicyPlayer
from keima.stages.recipe import load_recipe
from keima.training.fit import fit
from keima.training.optimizers import make_optimizer
from keima.training.selfplay.value_games import play_value_games
from keima.training.supervised import PolicyModule

# A batch of 64 is what each of the recipe's two processes gets on two cores.
RECIPE = load_recipe("cpu", ["sl_policy={steps: 12, batch_size: 64, validation_positions: 1}"])
ONE_CORE = Resources(device="cpu", cores=1)


def network(name: str = "sl-policy") -> PolicyNetwork:
    return PolicyNetwork.load(shipped_models(19) / name).to(memory_format=torch.channels_last)  # type: ignore[call-overload, no-any-return]


def forward() -> float:
    inference, planes = (
        network_evaluator(network(), Hardware.choose(ONE_CORE)),
        encode([Game(19)] * 128),
    )
    return rate(len(planes), lambda: inference.backend(planes), repeats=16)


def self_play() -> float:
    hardware, started = Hardware.choose(ONE_CORE), time.perf_counter()
    sl, rl = (
        PolicyPlayer(network_evaluator(network(n), hardware)) for n in ("sl-policy", "rl-policy")
    )
    games = play_value_games(range(32), Game(19), sl, rl, RECIPE.value_games, seed=0)
    return sum(len(game.record.actions) for game in games) / (time.perf_counter() - started)


def constant_batch() -> float:
    policy, count = network(), RECIPE.sl_policy.batch_size
    train_in_16_bits(policy)
    optimizer = make_optimizer(policy, RECIPE.sl_policy)
    planes, moves = torch.from_numpy(encode([Game(19)] * count)).float(), torch.arange(count)

    def step() -> None:
        optimizer.zero_grad()
        F.cross_entropy(policy(planes), moves).backward()
        optimizer.step()

    return rate(count, step, repeats=8)


def policy_value_steps(bf16: bool = False, compiled: bool = False) -> Callable[[], float]:
    """Return a function that measures the policy-value network's training on a constant batch."""
    model = ZeroNetwork.load(SHIPPED_POLICY_VALUE).train().to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    train_in_16_bits(model)
    optimizer, count = torch.optim.SGD(model.parameters(), lr=0), 128
    run = torch.compile(model) if compiled else model
    planes = torch.from_numpy(model.encoder.encode([Game(19)] * count)).float()

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=bf16):
            losses = [output.float().square().mean() for output in run(planes).values()]
        torch.stack(losses).sum().backward()
        optimizer.step()

    return lambda: rate(count, step, repeats=2)


def training(positions: PositionDataset) -> float:
    """Positions a second, from the start of the second step to the start of the last."""
    settings, times = RECIPE.sl_policy, []

    class Timed(PolicyModule):
        def on_train_batch_start(self, *_: object) -> None:
            times.append(time.perf_counter())

    module = Timed(network(), [(positions, settings.batch_size)], positions, settings, ONE_CORE, 0)
    with tempfile.TemporaryDirectory() as folder:
        fit(module, Path(folder))
    return settings.batch_size * (len(times) - 2) / (times[-1] - times[1])


def by_torch(measure: Callable[[], float]) -> Callable[[], float]:
    return patch.object(Convolution, "suits_the_core", lambda *_: False)(measure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path, nargs="+")
    use_one_core()
    torch.set_num_threads(1)
    with open_games(parser.parse_args().games, 19) as (store, scratch):
        positions = PositionDataset(store, scratch / "cache")
        compare("Training positions a second", lambda: training(positions), "Bare", constant_batch)
    compare("Self-play positions a second", self_play, "Bare", forward, rounds=3)
    for what, bare in (("Bare training", constant_batch), ("Bare forward pass", forward)):
        compare(what, bare, "With torch's convolutions", by_torch(bare), rounds=3)
    for bf16, compiled in ((False, False), (True, False), (True, True)):
        peer = f"Plain torch in {'bf16' if bf16 else 'fp32'}{', compiled' if compiled else ''}"
        theirs = by_torch(policy_value_steps(bf16, compiled))
        compare("Policy-value training", policy_value_steps(), peer, theirs, rounds=3)


if __name__ == "__main__":
    main()
