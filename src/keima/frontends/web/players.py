"""The computer players that the user can choose on the web page, which refers to them by number."""

import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.settings import Resources
from keima.frontends.web.library import is_within
from keima.go import MAX_SIZE, MIN_SIZE
from keima.go.match_state import MatchState
from keima.models.resolve import PAPER, find_part
from keima.networks.model_files import DESCRIPTION, describe
from keima.players.analysis.positions import Analyser
from keima.players.engine.bot import Bot
from keima.players.parsing import parse_player
from keima.players.spec import PlayerSpec


@dataclass(frozen=True)
class Choice:
    name: str
    text: str
    """The player's description as it is written on the command line, such as `alphago,sims=100`."""
    models: Path | None = None
    sizes: tuple[int, ...] = ()
    """The board sizes that the player supports, or empty if it supports all."""

    def spec(self, size: int | None, keys: str = "") -> PlayerSpec:
        return parse_player(self.text + keys, Resources().core_count(), size, self.models)

    def model_names(self) -> dict[int, str]:
        """Return the name of the model that the player loads, for each board that it can play."""
        names, spec = {}, self.spec(None)
        for size in self.sizes or range(MIN_SIZE, MAX_SIZE + 1):
            with suppress(KeimaError):
                if model := spec.on_board(size).model:
                    names[size] = model.name
        return names

    def analyser(self, size: int) -> Analyser:
        """Return an `Analyser`, which searches positions with this player on a board of `size`.

        Each call makes a new one, so that HTTP requests share no state. The networks themselves are
        loaded only once.
        """
        return Analyser.of(self.spec(size), size)


def find_players(root: Path | None, player: str) -> list[Choice]:
    """Return the players that the web page offers.

    The first is `player`. If `root` is the folder of a training run, a player for each of its
    trained networks follows, including those saved during self-play. The pretrained players come
    last.
    """
    Analyser.of(spec := Choice(player, player).spec(None))
    fixed = spec.size if not spec.for_board else None
    choices = [Choice(spec.name, player, None, (fixed,) if fixed else ())]
    if root and root.is_dir():
        if (out := find_part(root, [PAPER])) and (out / "value").is_dir():
            size = (describe(out / "value").size,)
            choices += [
                Choice(f"This run, {priors.upper()} priors", f"alphago,priors={priors}", out, size)
                for priors in ("sl", "rl")
            ]
        places = ("out/policy-value", "out/zero-start", "out/zero-*/models/*")
        for file in (f for p in places for f in sorted(root.glob(f"{p}/{DESCRIPTION}"), key=_name)):
            if is_within(file, root) and (found := describe(file.parent)).game == "go":
                name = f"generation {int(name)}" if (name := _name(file)).isdecimal() else name
                kind, sizes = ("alphago", ()) if found.fits_any_board else ("zero", (found.size,))
                choices.append(Choice(f"This run, {name}", kind, file.parent, sizes))
    return [
        *choices,
        Choice("Pretrained, policy-value", "alphago,from=shipped"),
        Choice("Pretrained, the paper's", "alphago,from=shipped,uses=rvp", None, (9, 19)),
        Choice("Pretrained, Zero", "zero,from=shipped/zero-9x9", None, (9,)),
    ]


def _name(file: Path) -> str:
    return file.parent.name


class Opponent:
    """The computer player that the user plays against, at a requested level of strength.

    There is one bot for each board size and level. The two that were used last are cached, since a
    bot remembers its search tree and how long it has been losing.
    """

    def __init__(self, choice: Choice) -> None:
        self._lock, self._choice = threading.Lock(), choice
        self._bot = lru_cache(2)(self._start)

    def move(self, state: MatchState, level: int) -> int:
        with self._lock:
            return self._bot(state.size, level).move(state, state.to_move)

    def _start(self, size: int, level: int) -> Bot[MatchState]:
        keys = "" if self._choice.spec(size).kind == "uct" else f",level={level}"
        bot = self._choice.spec(size, keys).bot(secrets.randbits(30))
        bot.check_size(size)
        return bot
