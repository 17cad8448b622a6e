"""The work of each stage, counted from the recipe: calls of the core, and network passes."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from keima.pipeline.diagnostics.machines import Machine
from keima.pipeline.diagnostics.sizes import Shape, Sizes, expanded_share, valued_share
from keima.players.engine.settings import PRESETS, SEARCHERS
from keima.stages.table import Stage
from keima.training.reinforce import chunk_size
from keima.training.selfplay.positions_to_label import LEAVES_PER_SEARCH
from keima.training.settings import Optimisation, TrainingSettings

Activity = Literal["batches", "self-play", "search", "other"]
Call = Literal[
    "read", "replay", "example", "pattern example", "planes", "move", "leaf", "tree priors",
    "rollout", "uniform rollout", "zero example", "zero leaf",
]  # fmt: skip
"""What a core does for one position, outside any network. `speeds.py` times each."""

_MEAN_BATCH = 0.5
"""Of a block's games, the share in a batch: two players take turns, and games end unevenly."""
_SLOWEST_BLOCK = 0.15
"""It takes this much longer than the others, and a generation waits for it."""


@dataclass(frozen=True)
class Pass:
    network: Shape
    positions: float
    batch: float
    optimisation: Optimisation | None = None
    """If it trains."""
    steps: int = 0
    """Of the optimiser."""


@dataclass(frozen=True)
class Phase:
    """A part of a stage, with its totals over all machines."""

    activity: Activity
    calls: Mapping[Call, float]
    passes: list[Pass] = field(default_factory=list)
    processes: int = 1
    """That run networks."""
    threads: int = 1
    """Of each process, for a network on the CPU."""
    helpers: int = 0
    """Loader workers or threads, for each process."""
    rounds: float = 1
    """1, or more if the last round of blocks leaves some processes idle."""


def phases(sizes: Sizes, stage: Stage, machine: Machine) -> list[Phase]:
    workload = _Workload(sizes, machine)
    if stage.generations:
        return list(workload.generations(len(stage.generations)))
    return list(getattr(workload, stage.name.replace("-", "_"))())


class _Workload:
    def __init__(self, sizes: Sizes, machine: Machine) -> None:
        self._sizes, self._recipe, self._machine = sizes, sizes.recipe, machine
        self._ranks = machine.count * machine.ranks
        self._threads = max(machine.cores // machine.ranks, 1)
        self._helpers = self._recipe.resources.loader_workers

    def ingest(self) -> Iterator[Phase]:
        readers = min(self._machine.cores, 4)  # one process unpacks and sorts for them all
        yield Phase("other", {"read": self._sizes.archive_positions}, processes=readers)

    def sl_policy(self) -> Iterator[Phase]:
        settings, network = self._recipe.sl_policy, self._sizes.policy
        yield self._training(network, settings, "example")
        held_out = min(settings.validation_positions, self._split("validation"))
        yield self._testing(network, held_out * self._points(settings), self._ranks)
        yield self._testing(network, min(settings.test_positions or math.inf, self._split("test")))

    def rollout_policy(self) -> Iterator[Phase]:
        settings = self._recipe.rollout_policy
        mined = min(settings.mining_positions, self._sizes.archive_positions)
        tested = min(settings.test_positions or math.inf, self._split("test"))
        tested += self._points(settings) * min(
            settings.validation_positions, self._split("validation")
        )
        calls: dict[Call, float] = {"replay": mined + 2 * tested, "tree priors": 2 * tested}
        yield Phase("other", calls | {"pattern example": settings.steps * settings.batch_size})

    def rl_policy(self) -> Iterator[Phase]:
        settings, network = self._recipe.rl_policy, self._sizes.policy
        games = settings.steps * settings.batch_size
        yield self._rl_games("self-play", games, settings.batch_size, self._ranks, self._helpers)
        is_gae = settings.method == "gae"
        positions = (
            games * self._sizes.game_length * (settings.gae.sampled_share if is_gae else 0.5)
        )
        steps = settings.steps * settings.updates
        chunk = chunk_size(self._sizes.board, not self._machine.gpus)
        chunk = min(chunk, math.ceil(positions / steps / self._ranks))
        passes = [Pass(network, positions, chunk, settings, steps)]
        passes += [Pass(network, positions, chunk)] if is_gae else []
        passes += [Pass(self._sizes.value, positions, chunk)] if settings.baseline else []
        calls: dict[Call, float] = {"planes": positions, "move": positions}
        yield Phase("batches", calls, passes, self._ranks, self._threads, self._helpers)
        held_out = settings.validation_games
        games = held_out * self._points(settings)
        yield self._rl_games("other", games, held_out, self._ranks, self._helpers)
        yield self._rl_games("other", 4 * settings.test_openings, 2 * settings.test_openings, 1, 0)

    def value_games(self) -> Iterator[Phase]:
        settings = self._recipe.value_games
        moves = settings.games * self._sizes.game_length
        batch = _MEAN_BATCH * min(settings.games, settings.games_per_block)
        passes = [Pass(self._sizes.policy, moves, batch)]
        calls: dict[Call, float] = {"planes": moves, "move": moves}
        yield self._blocks("self-play", calls, passes, settings.games, settings.games_per_block)

    def value(self) -> Iterator[Phase]:
        settings, games, network = self._recipe.value, self._recipe.value_games, self._sizes.value
        yield self._training(network, settings, "example")
        split = games.games * games.positions_per_game / games.held_out_every
        held_out = min(settings.validation_positions, split) * self._points(settings)
        yield self._testing(network, held_out, self._ranks)
        yield self._testing(network, 2 * min(settings.test_positions or math.inf, split))

    def ownership(self) -> Iterator[Phase]:
        games = self._sizes.archive_positions / (0.54 * self._sizes.board**2)
        rollouts = 0.6 * games * self._recipe.ownership.rollouts  # they start late in the game
        yield Phase("other", {"rollout": rollouts}, processes=self._machine.cores)

    def policy_value_games(self) -> Iterator[Phase]:
        """As if all the points were on the main board."""
        settings, sizes = self._recipe.policy_value_games, self._sizes
        work = sum((size / sizes.board) ** 4 for size in settings.sizes) / len(settings.sizes)
        moves, block = work * settings.games * 0.75 * sizes.board**2, settings.games_per_block
        passes = [Pass(sizes.policy_value, moves, min(settings.games, block))]
        calls: dict[Call, float] = {"planes": moves, "move": moves}
        yield self._blocks("self-play", calls, passes, settings.games, block)

    def labels(self) -> Iterator[Phase]:
        """As if the teacher and the student were the network that is trained, on the main board."""
        settings, block = self._recipe.labels, self._recipe.labels.positions_per_block
        played = (
            (1 - settings.archive_share) * self._sizes.game_length / settings.positions_per_game
        )
        searched = settings.leaf_share * settings.student_simulations / LEAVES_PER_SEARCH
        each = 1 + settings.teacher_simulations + settings.fair_komi_share + played + searched
        evaluations = settings.positions * each
        calls: dict[Call, float] = {"zero leaf": evaluations, "example": 4 * settings.positions}
        passes = [Pass(self._sizes.policy_value, evaluations, min(block, 64))]
        yield self._blocks("self-play", calls, passes, settings.positions, block)

    def policy_value(self) -> Iterator[Phase]:
        settings, network = self._recipe.policy_value, self._sizes.policy_value
        yield self._training(network, settings, "example")
        held_out = min(settings.validation_positions, self._split("validation"))
        tested = min(settings.test_positions or math.inf, self._split("test"))
        yield self._testing(network, 2 * held_out * self._points(settings) + tested)

    def zero_start(self) -> Iterator[Phase]:
        settings, network = self._recipe.zero_start, self._sizes.zero
        yield self._training(network, settings, "zero example")
        tested = min(settings.test_positions or math.inf, self._split("test"))
        yield Phase("other", {"zero example": tested}, [Pass(network, tested, 256)])

    def generations(self, count: int) -> Iterator[Phase]:
        zero, sizes = self._recipe.zero, self._sizes
        play, full = zero.self_play, zero.self_play.full_search_share
        simulations = full * zero.search.simulations + (1 - full) * play.fast_simulations
        leaves = count * play.games * sizes.self_play_length * simulations
        yield self._zero_games("self-play", leaves, play.games, play.games_per_block, 1)
        yield self._training(sizes.zero, zero.training, "zero example", count)
        if gate := zero.gate.games:
            leaves = count * gate * sizes.game_length * zero.search.simulations
            yield self._zero_games("search", leaves, gate, zero.gate.games_per_block, _MEAN_BATCH)

    def tournament(self) -> Iterator[Phase]:
        sizes, calls, passes = self._sizes, defaultdict[Call, float](float), []
        games, block = sizes.tournament_games, sizes.pool.games_per_block
        for player in {name for pairing in sizes.pairings for name in pairing}:
            share = sizes.share_of_moves(player)
            moves = share * games * sizes.game_length
            networks = self._recipe.zero_tournament.generations if player == "zero" else 1
            waiting = 1.2 * min(games, block) * share / networks
            own_calls, own_passes = self._turn(player)
            for name, count in own_calls.items():
                calls[name] += moves * count
            passes += [
                Pass(each.network, moves * each.positions, waiting * each.batch)
                for each in own_passes
            ]
        yield self._blocks("search", calls, passes, games, block)

    def report(self) -> Iterator[Phase]:
        if self._recipe.graph != "alphago":
            return
        settings, games = self._recipe.report, self._recipe.value_games
        self_play = games.games * games.positions_per_game / games.held_out_every
        positions = sum(min(settings.positions, n) for n in (self._split("test"), self_play))
        rollouts = positions * settings.rollouts
        yield Phase("other", {"rollout": rollouts, "uniform rollout": rollouts})
        yield self._testing(self._sizes.value, positions)

    def _turn(self, player: str) -> tuple[dict[Call, float], list[Pass]]:
        """One move of a tournament's player. GNU Go's own time is not counted."""
        sizes, search = self._sizes, self._recipe.search
        if player in ("zero", "uniform"):
            leaves = self._recipe.zero_tournament.simulations + 1
            passes = [Pass(sizes.zero, leaves, self._zero_width())] * (player == "zero")
            return {"zero leaf": leaves}, passes
        if player in ("policy-value", "start"):
            leaves = search.simulations + 1
            return {"zero leaf": leaves}, [
                Pass(sizes.policy_value, leaves, search.leaves_per_batch)
            ]
        if player == "uct":
            leaves = sizes.pool.uct_simulations
            expanded = leaves * expanded_share(int(PRESETS["uct"]["expansion_threshold"]))
            return {"leaf": leaves + expanded, "uniform rollout": leaves}, []
        if player in ("p", "rl"):
            return {"planes": 1, "move": 1}, [Pass(sizes.policy, 1, 1)]
        if player == "q":
            tried = sizes.legal_moves / 2
            return {"planes": tried, "move": 1}, [Pass(sizes.value, tried, tried)]
        if player not in SEARCHERS:
            return {"move": 1}, []
        leaves, width = search.simulations + 1, search.leaves_per_batch
        expanded = expanded_share(search.expansion_threshold)
        valued = valued_share(search.expansion_threshold) * ("v" in player)
        calls: dict[Call, float] = {
            "leaf": leaves * (1 + expanded),
            "rollout": leaves * ("r" in player),
            "planes": leaves * (valued + expanded * ("p" in player)),
            "tree priors": leaves * expanded * ("p" not in player),
        }
        passes = [Pass(sizes.policy, leaves * expanded, width * expanded)] * ("p" in player)
        return calls, passes + [Pass(sizes.value, leaves * valued, width * valued)] * (
            "v" in player
        )

    def _training(
        self, network: Shape, settings: Optimisation, call: Call, times: int = 1
    ) -> Phase:
        steps = times * settings.steps
        positions = steps * settings.batch_size
        passes = [Pass(network, positions, settings.batch_size / self._ranks, settings, steps)]
        return Phase(
            "batches", {call: positions}, passes, self._ranks, self._threads, self._helpers
        )

    def _testing(self, network: Shape, positions: float, ranks: int = 1) -> Phase:
        passes = [Pass(network, positions, 256)]
        return Phase("other", {"example": positions}, passes, ranks, self._threads)

    def _rl_games(
        self, activity: Activity, games: int, at_once: int, ranks: int, helpers: int
    ) -> Phase:
        moves = games * self._sizes.game_length
        passes = [Pass(self._sizes.policy, moves, _MEAN_BATCH * at_once / ranks / (helpers or 1))]
        calls: dict[Call, float] = {"planes": moves, "move": moves}
        return Phase(activity, calls, passes, ranks, self._threads, helpers)

    def _zero_games(
        self, activity: Activity, leaves: float, games: int, block: int, share: float
    ) -> Phase:
        passes = [
            Pass(self._sizes.zero, leaves, 0.7 * share * min(games, block) * self._zero_width())
        ]
        phase = self._blocks(activity, {"zero leaf": leaves}, passes, games, block)
        wait = _SLOWEST_BLOCK * (phase.processes > 1) * phase.processes * block / games
        return replace(phase, rounds=phase.rounds + wait)

    def _zero_width(self) -> float:
        """The leaves that a tree gives to a batch."""
        search = self._recipe.zero.search
        return search.leaves_per_batch if search.method == "puct" else max(search.considered / 2, 2)

    def _blocks(
        self,
        activity: Activity,
        calls: Mapping[Call, float],
        passes: list[Pass],
        games: int,
        block: int,
    ) -> Phase:
        blocks = math.ceil(games / block)
        processes = min(blocks, self._ranks * self._threads)
        rounds = math.ceil(blocks / processes) * processes * min(block, games) / games
        return Phase(activity, calls, passes, processes, rounds=rounds)

    def _split(self, name: Literal["validation", "test"]) -> float:
        ingest = self._recipe.ingest
        share = ingest.test_share if name == "test" else ingest.validation_share
        return share * self._sizes.archive_positions

    @staticmethod
    def _points(settings: TrainingSettings) -> int:
        return math.ceil(settings.steps / settings.evaluate_every)
