"""The command `keima bench --check`, which tests that training works on one CPU or GPU.

It runs the real code of the pipeline's stages, and trains each network for a few steps. It needs no
DVC, MLflow or game archives, since it trains on games that a small pretrained policy plays.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from keima.base.errors import KeimaError
from keima.base.progress import Counter, note, observed_by
from keima.data.ingest import ingest
from keima.data.settings import IngestSettings
from keima.go import Game
from keima.networks.hardware import Hardware
from keima.networks.networks import Network, PolicyNetwork, ValueNetwork
from keima.networks.torch_backend import TorchBackend
from keima.networks.zero import ZeroNetwork
from keima.pipeline.diagnostics import synthetic
from keima.pipeline.diagnostics.checks import Check, run_check
from keima.pipeline.diagnostics.trial import run_stage
from keima.stages.recipe import Recipe, changed, load_recipe, resolve_recipe
from keima.stages.table import DATA, find_stage
from keima.training.checkpoints import CHECKPOINT, Checkpoint
from keima.training.fit import fit
from keima.training.reinforce import Episode, ReinforceModule
from keima.training.settings import RlSettings

_NETWORKS: dict[str, type[PolicyNetwork | ValueNetwork | ZeroNetwork]] = {
    "sl-policy": PolicyNetwork,
    "value": ValueNetwork,
    "zero-start": ZeroNetwork,
}
_POINTS = 2  # the number of points on each learning curve
_TOLERANCES = {torch.float32: 0.02, torch.bfloat16: 0.1}
"""The most that a network's output on the device may differ from the CPU's, for each precision.

The difference is that of the value, or the sum of those of all the policy's probabilities. The
limit for fp32 allows for CUDA rounding it to TF32.
"""


@dataclass
class DeviceCheck:
    """A test of one CPU or GPU, which runs short versions of the pipeline's stages in `scratch`."""

    recipe: Recipe
    scratch: Path
    training_paces: dict[str, float] = field(default_factory=dict)
    """The training throughput in positions per second, by stage name. The `run` method fills it."""

    def __post_init__(self) -> None:
        if self.recipe.graph != "alphago":
            raise KeimaError(
                "The check starts from the 2016 paper's stages. Name a recipe such as gpu or quick."
            )
        self.recipe = _for_one_rank(self.recipe)
        self.hardware = Hardware.choose(self.recipe.resources)
        self.size = self.recipe.ingest.size or 9
        self._on_gpu = self.hardware.device.type != "cpu"
        self.short = self._shortened()
        self.zero = self._zero_recipe()

    def out(self, stage: str) -> Path:
        return self.scratch / "out" / stage

    def run(self) -> Iterator[Check]:
        """Run the checks in order, and yield the result of each.

        The checks stop at the first problem, since each stage reads the outputs of earlier ones.
        """
        synthetic.write_archive(self.size, 100, self.scratch / DATA)
        settings = IngestSettings(test_share=0.1, validation_share=0.1)
        ingest([self.scratch / DATA], self.out("ingest"), settings)
        steps: dict[str, Callable[[], str]] = {
            "sl-policy": partial(self._learns, self.short, "sl-policy"),
            "rollout-policy": partial(self._learns, self.short, "rollout-policy"),
            "rl-policy": self._reinforce,
            "value-games": self._value_games,
            "value": partial(self._learns, self.short, "value"),
            "tournament": self._tournament,
            "zero-start": partial(self._learns, self.zero, "zero-start"),
            "zero-1-1": self._generation,
            "agreement": self._agreement,
            "checkpoint": self._checkpoint,
        }
        for name, step in steps.items():
            note(name, style="bold")
            check = run_check(name, step)
            yield check
            if check.state == "problem":
                return

    def _shortened(self) -> Recipe:
        """Return the recipe with fewer training steps and games.

        The networks, and the batch sizes of supervised training, stay the same.
        """
        steps = 384 if self._on_gpu else 32
        trainer = (
            f"{{steps: {steps}, evaluate_every: {steps // _POINTS}, warmup_steps: {steps // 8}, "
            "schedule: constant, validation_positions: 256, test_positions: 256}"
        )
        changes = [f"{name}={trainer}" for name in ("sl_policy", "rollout_policy", "value")]
        return resolve_recipe(
            self.recipe.model_dump(mode="json"),
            [
                *changes,
                "rollout_policy.mining_positions=20000",
                "rl_policy={steps: 1, batch_size: 8, validation_games: 2, test_openings: 1}",
                "value_games={games: 48, games_per_block: 24, held_out_every: 6}",
                "value_games.positions_per_game=16",
                "search.simulations=4",
                "tournament={players: [rvp, p], openings: 1, games_per_block: 2}",
            ],
        )

    def _zero_recipe(self) -> Recipe:
        """Return the settings of a very short AlphaGo Zero run.

        Its network has the depth and width of the supervised policy network that is being checked,
        and first learns from recorded games with the same batch size.
        """
        sl = self.short.sl_policy
        trunk = sl.network.model_dump_json(include={"depth", "width", "batch_norm"})
        batches = sl.model_dump_json(include={"batch_size", "warmup_steps"})
        return load_recipe(
            "zero-quick",
            [
                f"resources={self.short.resources.model_dump_json()}",
                f"zero={{size: {self.size}, start: archives, network: {trunk}}}",
                f"zero_start={batches}",
                f"zero_start={{steps: {sl.steps}, evaluate_every: {sl.evaluate_every}}}",
                "zero_start.test_positions=256",
                "generations=1",
                "zero.search={method: puct, simulations: 8, leaves_per_batch: 8}",
                "zero.self_play={games: 8, move_cap: 24}",
                "zero.training={steps: 2, batch_size: 32}",
            ],
        )

    def _learns(self, recipe: Recipe, name: str) -> str:
        """Run the training stage `name`, record its throughput, and check that its loss falls.

        Return a line that describes the fall, or raise KeimaError if there was none.
        """
        settings, times = recipe.section(find_stage(recipe, name).training), dict[int, float]()

        def note_time(counters: tuple[Counter, ...]) -> None:
            if counters and counters[-1].label == "training":
                times[counters[-1].done] = time.perf_counter()

        with observed_by(note_time):
            run_stage(recipe, name, self.scratch)
        # Timing starts after a validation, and skips the batches that were prefetched during it.
        skipped = min(1 + 4 * recipe.resources.loader_workers, settings.evaluate_every // 2)
        first, last = settings.steps - settings.evaluate_every + skipped, settings.steps
        pace = (last - first) * settings.batch_size / (times[last] - times[first])
        self.training_paces[name] = pace
        losses = pd.read_csv(self.out(name) / "curves.csv")["loss"].dropna().tolist()
        return _fell(losses[0], losses[-1], settings.steps)

    def _reinforce(self) -> str:
        """Run the RL stage, and check that REINFORCE lowers its loss on a fixed set of games.

        The stage's own loss cannot show this, since it varies with the random games of each step.
        """
        run_stage(self.short, "rl-policy", self.scratch)
        network = PolicyNetwork.load(self.out("sl-policy"))
        settings = RlSettings(
            steps=4, batch_size=4, evaluate_every=1, optimizer="adamw", learning_rate=1e-4
        )
        module = _SameGames(network, None, self.short.komi, settings, self.short.resources, 0)
        curves = fit(module, self.scratch / "work" / "same games")
        losses = [point["loss"] for point in curves if point["step"]]
        return _fell(losses[0], losses[-1], settings.steps)

    def _value_games(self) -> str:
        metrics = run_stage(self.short, "value-games", self.scratch)
        return f"{metrics['games']} games of self-play, of {metrics['mean_length']:.0f} moves"

    def _tournament(self) -> str:
        return f"{run_stage(self.short, 'tournament', self.scratch)['games']} games with search"

    def _generation(self) -> str:
        run_stage(self.zero, "zero-1-1", self.scratch)
        return f"{self.zero.zero.self_play.games} games of self-play with search, and training"

    def _agreement(self) -> str:
        """Check that the trained networks' outputs on the device are close to those on the CPU."""
        games = synthetic.positions(self.size, 32)
        error = max(
            _error(kind.load(self.out(stage)), games, self.hardware)
            for stage, kind in _NETWORKS.items()
        )
        found = f"outputs differ from the CPU's in fp64 by {error:.1e}"
        if not error <= (limit := _TOLERANCES[self.hardware.dtype]):
            raise KeimaError(f"The {found}, over {limit}. Try resources.precision=fp32.")
        return found

    def _checkpoint(self) -> str:
        """Check that a checkpoint of the supervised policy network can move between devices.

        Training is resumed for one step on the CPU, and then for one step on the device under test.
        """
        steps, file = self.short.sl_policy.steps, self.scratch / "work/sl-policy" / CHECKPOINT
        before = Checkpoint.load(file)
        for more, device in enumerate(("cpu", self.short.resources.device), 1):
            trainer = {"steps": steps + more, "batch_size": 32}
            trainer |= {"validation_positions": 8, "test_positions": 8}
            resources = {"device": device, "loader_workers": 0, "compile": False}
            precision = "fp32" if more == 1 else self.short.resources.precision
            changes = {"sl_policy": trainer, "resources": resources | {"precision": precision}}
            self.out("sl-policy").rename(self.out(f"sl-policy-{more}"))
            run_stage(changed(self.short, changes), "sl-policy", self.scratch)
        after = Checkpoint.load(file)
        if (after.step, after.curves[:-2]) != (steps + 2, before.curves):
            raise KeimaError("Training did not go on from the checkpoint of another device.")
        kind = self.hardware.device.type
        return f"training went on from {kind} to cpu, and back to {kind}"


class _SameGames(ReinforceModule):
    """A REINFORCE trainer that plays one batch of games, and reuses that batch at every step."""

    _episodes: Sequence[Episode] = ()

    def play(self, *arguments: Any, **options: Any) -> list[Episode]:
        self._episodes = self._episodes or super().play(*arguments, **options)
        return list(self._episodes)


def _for_one_rank(recipe: Recipe) -> Recipe:
    """Return the recipe for one device, with each batch cut to the share that one GPU would get."""
    changes = ["resources.devices=1"]
    for name in ("sl_policy", "rl_policy", "value"):
        gpus = recipe.cluster.nodes(name) * max(recipe.cluster.pod(name).gpus, 1)
        settings = recipe.section(name)
        changes.append(f"{name}.batch_size={max(settings.batch_size // gpus, 1)}")
        if settings.optimizer == "sgd":  # SGD's learning rate scales with the batch size
            changes.append(f"{name}.learning_rate={settings.learning_rate / gpus:.6e}")
    return resolve_recipe(recipe.model_dump(mode="json"), changes)


def _fell(first: float, last: float, steps: int) -> str:
    if not last < first:
        raise KeimaError(f"The loss went from {first:.3f} to {last:.3f} in {steps} steps.")
    return f"the loss fell from {first:.3f} to {last:.3f} in {steps} steps"


def _error(network: Network, games: Sequence[Game], hardware: Hardware) -> float:
    """Return how much a network's outputs on `hardware` differ from exact ones, in `games`.

    The result is the mean absolute error of the value, or the mean L1 error of the policy,
    whichever is larger. The exact outputs are computed on the CPU in fp64, by torch's own layers
    with nothing fused.
    """
    planes = torch.from_numpy(network.encoder.encode(games))
    outputs = TorchBackend(network, hardware).forward(planes)
    with torch.no_grad():
        reference = network.double().eval().outputs(planes.double())
    errors = []
    for name in outputs.keys() & {"policy", "value"}:
        ours, theirs = outputs[name].cpu(), reference[name]
        if name == "policy":
            ours, theirs = ours.softmax(1), theirs.softmax(1)
        errors.append(float((ours - theirs).abs().sum()) / len(games))
    return max(errors)
