"""An external engine that speaks UCI, for chess, or USI, for shogi."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from keima.engine.bot import RESIGN
from keima.engine.pieces.limits import Limits
from keima.engine.pieces.players import DECLARE, Mover
from keima.engine.spec import PROTOCOLS
from keima.games.chess_shogi import KINDS, Position
from keima.go import BLACK, WHITE
from keima.players.process import EngineError, EngineProcess

_SECONDS = 2


class UciBot(Mover):
    def __init__(
        self, command: Sequence[str], game: str, keys: Mapping[str, str], patience: float
    ) -> None:
        """The keys are `skill`, `depth` and `seconds`."""
        self._process, self._keys = EngineProcess(command, patience), keys
        self._protocol, self._is_ready = PROTOCOLS[game], False
        self._told, self._moves = KINDS[game](), list[str]()

    def greet(self) -> None:
        if self._is_ready:
            return
        self._ask(self._protocol, f"{self._protocol}ok")
        if "skill" in self._keys:
            self._process.send(f"setoption name Skill Level value {self._keys['skill']}")
        self._ask("isready", "readyok")
        self._process.send(f"{self._protocol}newgame")
        self._is_ready = True

    def move(self, position: Position, limits: Limits) -> int:
        """For the games of a match, which begin at the usual start."""
        self.greet()
        for action in position.actions[self._told.turn :]:
            self._moves.append(self._told.text(action))
            self._told.play(action)
        self._process.send(
            " ".join(["position startpos", *["moves"][: len(self._moves)], *self._moves])
        )
        answer = " ".join(self._ask(f"go {self._budget(limits)}", "bestmove")[:1])
        if answer == "resign":
            return RESIGN
        if answer == "win" and position.may_declare():
            return DECLARE
        with suppress(ValueError):
            return position.parse(answer)
        raise EngineError(f"played the illegal move {answer[:80]!r}")

    def close(self) -> None:
        self._process.send("quit")
        self._process.close()

    def _budget(self, limits: Limits) -> str:
        """Few USI engines know `movetime`, and all know `byoyomi`."""
        is_usi = self._protocol == "usi"
        words = [f"depth {self._keys['depth']}"] if "depth" in self._keys else []
        if limits.clocks:
            words += [
                f"{n}time {limits.clocks[c] * 1000:.0f}" for n, c in (("b", BLACK), ("w", WHITE))
            ]
            words += ["byoyomi 0"] * is_usi
        if "seconds" in self._keys or not words:
            command = "btime 0 wtime 0 byoyomi" if is_usi and not words else "movetime"
            words.append(f"{command} {float(self._keys.get('seconds', _SECONDS)) * 1000:.0f}")
        return " ".join(words)

    def _ask(self, command: str, first_word: str) -> list[str]:
        """The other words of the line that starts so."""
        self._process.send(command)
        while (words := self._process.read(b"\n").split())[:1] != [first_word]:
            pass
        return words[1:]
