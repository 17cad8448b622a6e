"""This machine's speed at each step of the pipeline, timed on the real code on first use."""

import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from keima.base.seeds import stream
from keima.base.settings import Resources
from keima.data.ingest import ingest
from keima.data.positions import PositionDataset
from keima.data.replay_buffer import ReplayBuffer
from keima.data.settings import IngestSettings
from keima.data.starter import starter_archive
from keima.data.store import GameStore, StoredGame, StoreWriter
from keima.games.go import GO
from keima.go import Game
from keima.go.planes import encode
from keima.networks.evaluator import Floats, NetOutput
from keima.networks.hardware import Hardware
from keima.networks.inference import NetworkEvaluator
from keima.networks.rollout import Patterns, RolloutPolicy
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.pipeline.diagnostics import stand_ins
from keima.pipeline.diagnostics.sizes import Shape, Sizes
from keima.pipeline.diagnostics.timings import Work, bare_network, seconds_each, training_batches
from keima.pipeline.diagnostics.workload import Call
from keima.players.player import play_out, seats
from keima.players.policy import PolicyPlayer
from keima.players.searching import SearchPlayer
from keima.search.go_priors import GoPriors
from keima.search.interface import Evaluators
from keima.search.settings import SearchSettings
from keima.stages.zero.networks import new_network
from keima.training.module import Steps
from keima.training.patterns import PatternModule
from keima.training.selfplay.resignation import NEVER
from keima.training.selfplay.zero import SelfPlay
from keima.training.settings import Optimisation
from keima.training.zero import ZeroModule

_BATCH = 128
_MOST_CPU_OPERATIONS = 2e10  # a larger batch would take long, and be no faster


class Speeds:
    def __init__(self, sizes: Sizes, scratch: Path) -> None:
        self._sizes, self._recipe, self._scratch = sizes, sizes.recipe, scratch
        self._known: dict[Any, float] = {}

    def call(self, name: Call) -> float:
        """The seconds per position on one core, for the work that `_NAME` returns."""
        if name not in self._known:
            torch.set_num_threads(1)
            self._known[name] = seconds_each(getattr(self, f"_{name.replace(' ', '_')}")())
        return self._known[name]

    def network(
        self, shape: Shape, batch: float, training: Optimisation | None, on_gpu: bool, threads: int
    ) -> float:
        """The seconds per position for inference, or for training if that is given."""
        resources = self._recipe.resources
        if not on_gpu:
            resources = resources.model_copy(update={"device": "cpu"})
            batch = min(
                batch, _MOST_CPU_OPERATIONS / shape.operations / (3 if training else 1), 256
            )
        batch = 2 ** round(np.log2(max(batch, 1)))
        threads = min(threads, Resources().core_count())
        key = shape.description, batch, training and training.optimizer, on_gpu, threads
        if key not in self._known:
            torch.set_num_threads(threads)
            work = bare_network(shape, batch, Hardware.choose(resources), training)
            self._known[key] = seconds_each(work, 0.48 if training else 0.08)
        return self._known[key]

    @cached_property
    def crowding(self) -> float:
        """The factor by which a core slows down when all are busy, as with hyper-threading."""
        torch.set_num_threads(1)
        cores, matrix = Resources().core_count(), torch.rand(512, 512)

        def multiply() -> float:
            return len(matrix @ matrix)

        with ThreadPoolExecutor(cores, initializer=torch.set_num_threads, initargs=(1,)) as pool:
            ratios = [
                np.mean(list(pool.map(seconds_each, [multiply] * cores))) / seconds_each(multiply)
                for _ in range(3)  # the system takes a while to spread new threads over the cores
            ]
        return max(float(min(ratios)), 1)

    def _read(self) -> Work:
        def read() -> float:
            folder = Path(tempfile.mkdtemp(dir=self._scratch))
            return float(ingest([starter_archive()], folder, IngestSettings())["positions"])

        return read

    def _replay(self) -> Work:
        return lambda: len(self._archive.take(self._archive.spread(_BATCH)).games)

    def _example(self) -> Work:
        return _batches(training_batches(self._archive))

    def _pattern_example(self) -> Work:
        settings, archive = self._recipe.rollout_policy, self._archive
        patterns = Patterns.mine(archive.samples(archive.spread(2000)), dict(settings.patterns), 1)
        start = RolloutPolicy.uniform(patterns)
        module = PatternModule(start, archive, archive, settings, Resources(device="cpu"), 0)
        batches = module.batches()

        def step() -> float:
            batch = {name: torch.from_numpy(array) for name, array in batches[0].items()}
            module.training_step(batch)["loss"].backward()
            return settings.batch_size

        return step

    def _planes(self) -> Work:
        return lambda: len(encode(self._positions).copy("K"))  # like the copy to pinned memory

    def _move(self) -> Work:
        logits = np.zeros((len(self._positions), self._sizes.board**2), np.float32)
        player = PolicyPlayer(lambda games, _=None: NetOutput(logits[: len(games)]))

        def play() -> float:
            games = [game.after([]) for game in self._positions]
            play_out(games, [seats(player, player)] * len(games), self._rngs)
            return sum(new.turn - old.turn for new, old in zip(games, self._positions, strict=True))

        return play

    def _leaf(self) -> Work:
        settings = SearchSettings(simulations=32, expansion_threshold=0, leaves_per_batch=4)
        roots = self._positions[::8]
        zeros = NetOutput(value=np.zeros(4 * len(roots), np.float32))
        evaluators = Evaluators[Game](GoPriors(), lambda games, _=None: zeros[: len(games)])
        player = SearchPlayer(GO, evaluators, settings)
        # Each leaf is selected and expanded, which is counted as two calls.
        return lambda: 2 * 33 * len(player.choose(roots, self._rngs[::8]))

    def _tree_priors(self) -> Work:
        return lambda: len(self._rollouts.tree_policy(self._positions).policy)

    def _rollout(self, policy: RolloutPolicy | None = None) -> Work:
        return lambda: len((policy or self._rollouts).rollouts(self._positions).value)

    def _uniform_rollout(self) -> Work:
        return self._rollout(RolloutPolicy.uniform())

    def _zero_leaf(self) -> Work:
        def play() -> float:
            before = self._backend.positions
            self._self_play()
            return float(self._backend.positions - before)

        return play

    def _zero_example(self) -> Work:
        zero = self._recipe.zero
        writer = StoreWriter(self._scratch / "self-play", self._sizes.board, zero.spec.name)
        for game in self._self_play():
            writer.add(game)
        writer.close()
        stores, owners = {"1": GameStore(writer.folder)}, zero.network.learns_ownership
        with torch.device("meta"):
            network = new_network(self._recipe)
        replay = ReplayBuffer(stores, self._scratch / "replay", owners, network.encoder)
        settings = zero.training.model_copy(update={"batch_size": _BATCH})
        resources = Resources(device="cpu")
        return _batches(
            ZeroModule(network, replay, zero.symmetries, settings, resources, 0).batches()
        )

    def _self_play(self) -> list[StoredGame]:
        """Play a few moves in each of a few games."""
        zero = self._recipe.zero
        simulations = min(zero.search.simulations, 48)
        search = zero.search.model_copy(update={"simulations": simulations})
        settings = zero.self_play.model_copy(update={"full_search_share": 1})
        if zero.game == "go":
            starts: list[Any] = self._positions[::8]
        else:
            short = settings.model_copy(update={"move_cap": 4, "few_pieces_share": 0})
            starts = [zero.spec.training_state(zero.board, 0, short, r) for r in self._rngs[:4]]
        games, start = SelfPlay(search, settings, 0, 1, NEVER, False), iter(starts)
        return games.play(range(len(starts)), zero.spec, lambda _: next(start), self._evaluator)

    @cached_property
    def _backend(self) -> "_RandomBackend":
        return _RandomBackend(self._recipe.zero.spec.action_count(self._sizes.board))

    @cached_property
    def _evaluator(self) -> NetworkEvaluator:
        """Self-play's evaluator, with the network's forward pass replaced by random logits."""
        zero, hardware = self._recipe.zero, Hardware.choose(Resources(device="cpu"))
        shape = zero.network.model_copy(update={"depth": 1, "width": 16})
        network = ZeroNetwork.new(shape, zero.size, 0, 0, zero.spec.name)
        evaluator = network_evaluator(network, hardware, 8**zero.symmetries, zero.search.fill_eyes)
        evaluator.backend = self._backend
        return evaluator

    @cached_property
    def _rollouts(self) -> RolloutPolicy:
        return stand_ins.shipped_rollouts(self._sizes.board)

    @cached_property
    def _positions(self) -> list[Game]:
        return stand_ins.open_positions(self._rollouts, self._sizes.board, _BATCH, moves=4)

    @cached_property
    def _rngs(self) -> Sequence[np.random.Generator]:
        return [stream(0, "bench", number) for number in range(len(self._positions))]

    @cached_property
    def _archive(self) -> PositionDataset:
        games = self._scratch / "games"
        store = stand_ins.stand_in_store(self._rollouts, self._sizes.board, 16, games)
        return PositionDataset(store, self._scratch / "cache")


def _batches(batches: Steps) -> Work:
    return lambda: len(batches[0]["planes"].copy("K"))  # like the copy out of a loader worker


class _RandomBackend:
    def __init__(self, actions: int) -> None:
        self._logits = 2 * np.random.default_rng(0).standard_normal((512, actions), np.float32)
        self.positions = 0

    def __call__(self, planes: NDArray[Any]) -> dict[str, Floats]:
        self.positions += len(planes.copy("K"))
        logits = self._logits[np.arange(len(planes)) % len(self._logits)]
        return {"policy": logits, "value": np.zeros(len(planes), np.float32)}
