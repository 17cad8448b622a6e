"""The computer players that the user can choose on the web page, which refers to them by name."""

import secrets
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import digest
from keima.base.settings import Resources
from keima.frontends.web.library import Library
from keima.go import MAX_SIZE, MIN_SIZE
from keima.go.match_state import MatchState
from keima.models.resolve import PAPER, find_part, resolve
from keima.networks.model_files import DESCRIPTION, describe
from keima.players.analysis.positions import Analyser
from keima.players.engine.bot import Bot
from keima.players.parsing import parse_player
from keima.players.spec import PlayerSpec

_HINT = ",sims=600,temperature=0,resign=-1"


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

    def model(self, size: int) -> dict[str, str]:
        """Return the `name` of the model that the player loads for a board, if any, and a `digest`.

        The digest changes whenever the player would play differently, as after training.
        """
        spec = self.spec(size)
        return {"name": spec.model.name if spec.model else "", "digest": digest(spec.identity())}

    def analyser(self, size: int) -> Analyser:
        """Return an `Analyser`, which searches positions with this player on a board of `size`.

        Each call makes a new one, so that HTTP requests share no state. The networks themselves are
        loaded only once, unless their files change.
        """
        return Analyser.of(self.spec(size), size)


class Players:
    """The players on offer. They are found afresh each time, since a pipeline may replace them."""

    def __init__(self, library: Library, first: str) -> None:
        self._library, self._first = library, first
        Analyser.of(Choice(first, first).spec(None))
        self._lock, self._bot = threading.Lock(), lru_cache(3)(_start)

    def choices(self) -> list[Choice]:
        """Return the player of the command line, any of the workspace, and the pretrained ones."""
        spec = Choice(self._first, self._first).spec(None)
        sizes = (spec.size,) if spec.size and not spec.for_board else ()
        return [
            Choice(spec.name, self._first, None, sizes),
            *self._trained(),
            Choice("Pretrained, policy-value", "alphago,from=shipped"),
            Choice("Pretrained, the paper's", "alphago,from=shipped,uses=rvp", None, (9, 19)),
            Choice("Pretrained, Zero", "zero,from=shipped/zero-9x9", None, (9,)),
        ]

    def named(self, name: str) -> Choice:
        """Return the player with this name, or the first player if the name is empty."""
        for choice in self.choices():
            if name in ("", choice.name):
                return choice
        raise KeimaError(f"The server has no player {name!r:.80} now. Choose another.")

    def board_size(self) -> int | None:
        """Return the board size that the workspace's models were trained on, if there are any."""
        with suppress(KeimaError):
            size = resolve(self._library.root).description.size if self._library.root else 0
            return size if MIN_SIZE <= size <= MAX_SIZE else None
        return None

    def move(self, name: str, state: MatchState, level: int | None) -> int:
        """Return a player's move at a level of strength, or its best move if `level` is None.

        The last few bots are kept, since a bot remembers its tree and how long it has been losing.
        """
        choice = self.named(name)
        spec = choice.spec(state.size)
        keys = _HINT if level is None else "" if spec.kind == "uct" else f",level={level}"
        with self._lock:
            bot = self._bot(choice, state.size, keys, choice.model(state.size)["digest"])
            return bot.move(state, state.to_move)

    def _trained(self) -> list[Choice]:
        """Return a player for each of the workspace's networks, and for each Zero generation."""
        if not ((root := self._library.root) and root.is_dir()):
            return []
        choices = []
        if (out := find_part(root, [PAPER])) and (out / "value" / DESCRIPTION).exists():
            size = (describe(out / "value").size,)
            choices += [
                Choice(f"This run, {priors.upper()} priors", f"alphago,priors={priors}", out, size)
                for priors in ("sl", "rl")
            ]
        places = ("out/policy-value", "out/zero-start", "out/zero-*/models/*")
        for file in (f for p in places for f in sorted(root.glob(f"{p}/{DESCRIPTION}"), key=_name)):
            if self._library.holds(file) and (found := describe(file.parent)).game == "go":
                name = f"generation {int(name)}" if (name := _name(file)).isdecimal() else name
                kind, sizes = ("alphago", ()) if found.fits_any_board else ("zero", (found.size,))
                choices.append(Choice(f"This run, {name}", kind, file.parent, sizes))
        return choices


def _name(file: Path) -> str:
    return file.parent.name


def _start(choice: Choice, size: int, keys: str, identity: str) -> Bot[MatchState]:
    """Start a bot. `identity` is only a key for the cache, which changes when the model does."""
    bot = choice.spec(size, keys).bot(secrets.randbits(30))
    bot.check_size(size)
    return bot
