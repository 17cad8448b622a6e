"""AlphaGo Zero's self-play games."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from keima.base.seeds import stream
from keima.data.store import StoredGame
from keima.games.chess_shogi import Position
from keima.games.records import record_of
from keima.go import BLACK, Game, sensible_moves
from keima.search.settings import ZeroSearchSettings
from keima.search.zero import Finding, Judge, SearchCoroutine, ZeroSearch, run_batched
from keima.selfplay.resignation import NEVER
from keima.selfplay.settings import SelfPlaySettings

_LEAST_SHARE = 5e-4  # of a stored target; the rest would make it dense, and teach nothing

Start = Callable[[np.random.Generator], Game | Position]


@dataclass(frozen=True)
class SelfPlay:
    """One generation's games."""

    search: ZeroSearchSettings
    settings: SelfPlaySettings
    seed: int
    generation: int
    threshold: float
    """The value below which a player resigns."""
    needs_owners: bool
    """A resigned game is then finished by the network alone, to see who gets each point."""

    def play(self, numbers: range, start: Start, judge: Judge[Any]) -> list[StoredGame]:
        return run_batched([self._game(number, start) for number in numbers], judge)

    def _game(self, number: int, start: Start) -> SearchCoroutine[Any, StoredGame]:
        settings, rng = self.settings, stream(self.seed, "self-play", self.generation, number)
        search: ZeroSearch[Any] = ZeroSearch(start(rng), self.search, rng)
        threshold = self.threshold if settings.may_resign(number) else NEVER
        taught: dict[int, Finding] = {}
        values, resignation = [], ""
        while not (game := search.root).is_over:
            is_full = rng.random() < settings.full_search_share
            budget = self.search.simulations if is_full else settings.fast_simulations
            found = yield from search.run(budget, explore=is_full)
            values.append(found.value)
            if found.value < threshold:
                resignation = "W+R" if game.to_move == BLACK else "B+R"
                break
            if is_full:
                taught[game.turn] = found
            search.advance(
                _sampled(found, rng) if game.turn < settings.sampled_moves else found.action
            )

        if self.needs_owners:
            game = yield from _finish(game, rng)
        record = record_of(game, "self-play", "self-play")
        targets = [(_sparse if record.game == "go" else _whole)(found) for found in taught.values()]
        return StoredGame(
            replace(record, result=resignation or record.result),
            source=f"generation-{self.generation}#{number}",
            split="train",
            train_on=tuple(taught),
            played_out=game.is_over,
            target_actions=tuple(actions for actions, _ in targets),
            target_shares=tuple(shares for _, shares in targets),
            root_values=tuple(values),
        )


def _sampled(found: Finding, rng: np.random.Generator) -> int:
    """In proportion to visits, which is the paper's temperature of 1."""
    sums = found.visits.cumsum()
    return int(found.actions[sums.searchsorted(rng.integers(sums[-1]), side="right")])


def _sparse(found: Finding) -> tuple[tuple[int, ...], tuple[float, ...]]:
    kept = found.target >= min(_LEAST_SHARE, found.target.max())
    shares = found.target[kept]
    return tuple(found.actions[kept].tolist()), tuple((shares / shares.sum()).tolist())


def _whole(found: Finding) -> tuple[tuple[int, ...], tuple[float, ...]]:
    """It tells training which moves were legal, too."""
    return tuple(found.actions.tolist()), tuple(found.target.tolist())


def _finish(game: Game, rng: np.random.Generator) -> SearchCoroutine[Game, Game]:
    """The network's top stones, until no sensible one is left."""
    while not game.is_over:
        action = game.pass_action
        if (sensible := sensible_moves([game])[0]).any():
            logits, _ = yield [game], rng.bit_generator.random_raw(1)
            action = int(np.where(sensible, logits[0, :-1], -np.inf).argmax())
        game = game.after([action])
    return game
