"""The arguments and output of GTP's analysis commands, in the formats of Leela Zero and KataGo."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from keima.frontends.protocols.gtp.protocol import GtpError, read_colour, read_integer
from keima.frontends.protocols.katago.figures import Figures
from keima.go import WHITE, legal_moves
from keima.go.coordinates import from_vertex
from keima.go.match_state import MatchState
from keima.players.analysis.positions import Analyser, PositionResult
from keima.players.engine.go_bot import GoBot
from keima.search.restrictions import Avoid

_SWITCHES = ("rootInfo", "ownership", "noResultValue")
_IGNORED_SWITCHES = (
    "ownershipStdev",
    "movesOwnership",
    "movesOwnershipStdev",
    "pvVisits",
    "pvEdgeVisits",
)
_MOST_LEELA_MOVES = 30
_UNKNOWN = ("varTimeLeft", "shorttermWinlossError", "shorttermScoreError")


@dataclass
class Request:
    """The parsed arguments of a GTP analysis command, such as `lz-analyze` or `kata-analyze`."""

    colour: int
    seconds: float = 1
    """The interval between two lines of analysis, in seconds."""
    avoid: list[Avoid] = field(default_factory=list)
    least: int = 0
    most: int | None = None
    switches: set[str] = field(default_factory=set)

    @classmethod
    def read(cls, arguments: Iterable[str], state: MatchState) -> Self:
        """Parse the arguments of an analysis command, such as `B 50 maxmoves 10`.

        An optional colour comes first, then an optional interval between reports in centiseconds,
        and then keys with their values.
        """
        words = list(arguments)
        request = cls(
            read_colour(words.pop(0)) if words and words[0][0] in "bwBW" else state.to_move
        )
        rest = iter(["interval", *words] if words and words[0][0].isdecimal() else words)
        for key in rest:
            value = next(rest, "")
            if key == "interval":
                request.seconds = read_integer(value) / 100
            elif key == "minmoves":
                request.least = read_integer(value)
            elif key == "maxmoves":
                request.most = read_integer(value)
            elif key in ("avoid", "allow"):
                colour, actions = read_colour(value), _actions(next(rest, ""), state.size)
                depth = read_integer(next(rest, ""))
                request.avoid.append(
                    Avoid(colour, actions, depth)
                    if key == "avoid"
                    else Avoid.all_but(colour, actions, state.size, depth)
                )
            elif key in (*_SWITCHES, *_IGNORED_SWITCHES) and value in ("true", "false"):
                request.switches |= {key} if value == "true" else set()
            else:
                raise GtpError("syntax error")
        return request


def _actions(vertices: str, size: int) -> frozenset[int]:
    """Convert comma-separated GTP vertices, such as `D4,Q16`, to action numbers.

    The word `resign`, which Leela Zero's clients include, is skipped.
    """
    try:
        return frozenset(
            from_vertex(v, size) for v in vertices.split(",") if v not in ("", "resign")
        )
    except ValueError:
        raise GtpError("invalid vertex") from None


def leela_line(bot: GoBot, state: MatchState, request: Request) -> str:
    """Return a line of `lz-analyze` output. Probabilities are in hundredths of a percent."""
    moves, value = bot.session.candidates(), bot.session.value
    figures = Figures(PositionResult(state.game(request.colour), moves, value, 0), 0)
    most = max(_MOST_LEELA_MOVES, request.least) if request.most is None else request.most
    return " ".join(
        "info "
        + _words(
            {name: move[name] for name in ("move", "visits")}
            | {name: max(round(move[name] * 10_000), 0) for name in ("winrate", "prior", "lcb")}
            | {name: move[name] for name in ("order", "pv")}
        )
        for move in figures.moves(request.least, most)
    )


def katago_line(bot: GoBot, state: MatchState, request: Request) -> str:
    """Return a line of `kata-analyze` output, from the point of view of the side to move."""
    analyser, game = Analyser(bot), state.game(request.colour)
    raw = analyser.evaluate(state, [game])
    found = analyser.summarise(state, game, bot.session.candidates())
    no_result_value = "noResultValue" in request.switches
    figures = Figures(found, float(raw.deviation[0]), no_result_value=no_result_value)
    parts = [f"info {_words(move)}" for move in figures.moves(request.least, request.most)]
    if parts and "rootInfo" in request.switches:
        parts.append(f"rootInfo {_words(figures.root())}")
    if parts and "ownership" in request.switches:
        parts.append(_words({"ownership": figures.ownership(raw.ownership[0])}))
    return " ".join(parts)


def raw_network(bot: GoBot, state: MatchState, colour: int, symmetry: int) -> str:
    """Return the response to `kata-raw-nn`: the network's outputs, from White's point of view."""
    analyser, game = Analyser(bot), state.game(colour)
    raw, sign = analyser.evaluate(state, [game], symmetry), 1 if game.to_move == WHITE else -1
    wins, lead = (1 + raw.value[0] * sign) / 2, raw.score[0] * sign
    policy = analyser.network_policy(state, game, symmetry)
    policy[:-1][~legal_moves([game])[0]] = np.nan

    def rows(points: Any) -> list[str]:
        return [" ".join(f"{x:.6f}" for x in row).upper() for row in points.reshape(game.size, -1)]

    return "\n".join(
        [
            f"symmetry {symmetry}",
            f"whiteWin {wins:.6f}",
            f"whiteLoss {1 - wins:.6f}",
            "noResult 0.000000",
            f"whiteLead {lead:.3f}",
            f"whiteScoreSelfplay {lead:.3f}",
            f"whiteScoreSelfplaySq {lead**2 + raw.deviation[0] ** 2:.3f}",
            # KataGo also reports -1 for a network that lacks these outputs.
            *(f"{name} -1.000" for name in _UNKNOWN),
            "policy",
            *rows(policy[:-1]),
            f"policyPass {policy[-1]:.6f}",
            "whiteOwnership",
            *rows(raw.ownership[0] * sign),
        ]
    )


def _words(figures: Mapping[str, Any]) -> str:
    return " ".join(
        " ".join(map(str, [name, *(value if isinstance(value, list) else [value])]))
        for name, value in figures.items()
    )
