"""GTP's time control commands."""

from dataclasses import replace

from keima.frontends.protocols.gtp.protocol import GtpError, read_colour, read_integer, read_number
from keima.go import BLACK, WHITE
from keima.players.engine.time_control import Clock


class Timekeeper:
    def __init__(self) -> None:
        self._initial: Clock | None = None
        self.clocks: dict[int, Clock] = {}
        """The game clock of each colour. The dictionary is empty if there is no time limit."""

    def restart(self) -> None:
        self.clocks = {c: replace(self._initial) for c in (BLACK, WHITE)} if self._initial else {}

    def time_settings(self, main: str, period: str, stones: str) -> None:
        clock = Clock(read_number(main), read_number(period), read_integer(stones) or 1)
        is_unlimited = (clock.period and not read_integer(stones)) or not clock.main + clock.period
        self._set(None if is_unlimited else clock)

    def kgs_time_settings(self, system: str, *numbers: str) -> None:
        match system.lower(), numbers:
            case "none", ():
                self._set(None)
            case "absolute", (main,):
                self.time_settings(main, "0", "0")
            case "canadian", (main, period, stones):
                self.time_settings(main, period, stones)
            case "byoyomi", (main, period, periods):
                count = read_integer(periods)
                self._set(
                    Clock(read_number(main), read_number(period) * bool(count), periods=count)
                )
            case _:
                raise GtpError("syntax error")

    def time_left(self, colour: str, seconds: str, stones: str) -> None:
        side, left, count = read_colour(colour), read_number(seconds, -1e9), read_integer(stones)
        clock = self.clocks.setdefault(side, Clock(0, left if count else 0, count or 1))
        clock.report(max(left, 0), count)

    def _set(self, clock: Clock | None) -> None:
        self._initial = clock
        self.restart()
