"""An external engine as an Evaluator, through KataGo's JSON analysis protocol.

Each position is one query. By default it asks for a single visit, so the answers are the raw
outputs of the engine's network, and any search over them is Keima's own.
"""

import atexit
import json
import shlex
import threading
from collections.abc import Sequence
from functools import cache
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from pydantic.alias_generators import to_camel

from keima.base.errors import KeimaError
from keima.games.go import GO
from keima.go import BLACK, WHITE, Game, sensible_moves
from keima.go.coordinates import to_vertex
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.networks.evaluator import NetOutput, Seeds
from keima.players.engine.process import EngineError, EngineProcess

_QUERIES_IN_FLIGHT = 128
_LARGEST_KOMI = 150  # KataGo refuses more
_LEAST_PROBABILITY = 1e-9
_LETTERS = {BLACK: "B", WHITE: "W"}
_EVERY_QUERY = {
    # A Game's komi already includes whatever its rules add to area scoring.
    "rules": {
        "ko": "POSITIONAL",
        "scoring": "AREA",
        "tax": "NONE",
        "suicide": False,
        "hasButton": False,
        "whiteHandicapBonus": "0",
        "friendlyPassOk": True,
    },
    "includePolicy": True,
    "includeOwnership": True,
    # By default KataGo hides the moves that led to a queried position from its network.
    "overrideSettings": {"reportAnalysisWinratesAs": "SIDETOMOVE", "ignorePreRootHistory": False},
}


class _Fields(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, allow_inf_nan=False)


class _RootInfo(_Fields):
    winrate: Annotated[float, Field(ge=0, le=1)]
    score_lead: float
    score_stdev: float


class _Answer(_Fields):
    id: str
    root_info: _RootInfo
    policy: list[float]
    ownership: list[float]


class AnalysisEngine:
    """An Evaluator that gets its outputs for Go positions from an external engine, such as KataGo.

    The engine is started when it is first needed. In its command, `{size}` stands for the board
    size, and each size then gets its own process. After a failure the engine is ended, and the next
    call starts it again.
    """

    def __init__(self, command: str, visits: int = 1, patience: float = 300) -> None:
        """Create an evaluator for the engine that `command` runs, without starting the engine yet.

        `patience` is the timeout for each answer, in seconds. If `visits` is above 1, the engine
        searches each position, and the value, score and ownership come from that search. The policy
        always comes straight from the engine's network.
        """
        try:
            self._words = shlex.split(command)
        except ValueError as error:
            raise KeimaError(f"Cannot read the engine's command {command!r}: {error}.") from None
        if not self._words:
            raise KeimaError("The engine's command is empty. Name a program.")
        self._visits, self._patience, self._lock = visits, patience, threading.Lock()
        self._processes: dict[tuple[str, ...], EngineProcess] = {}

    def __call__(self, games: Sequence[Game], seeds: Seeds | None = None) -> NetOutput:
        """Ask the engine to evaluate the games, and return its outputs.

        The policy rules out illegal moves and moves into the mover's own eyes.
        """
        size = games[0].size
        command = tuple(word.replace("{size}", str(size)) for word in self._words)
        answers: list[_Answer] = []
        with self._lock:
            process = self._processes.pop(command, None) or EngineProcess(command, self._patience)
            try:
                for start in range(0, len(games), _QUERIES_IN_FLIGHT):
                    batch = games[start : start + _QUERIES_IN_FLIGHT]
                    answers += _ask(process, batch, self._visits)
            except BaseException as error:
                process.close()  # answers that are still to come must not reach the next call
                if isinstance(error, EngineError):
                    raise KeimaError(_explain(command[0], error, process.last_words)) from None
                raise
            self._processes[command] = process
        return _to_output(games, answers)

    def close(self) -> None:
        """End the engine's idle processes.

        A process that is still answering another thread ends when its standard input closes.
        """
        while self._processes:
            self._processes.popitem()[1].close()


@cache
def shared_engine(command: str, patience: float) -> AnalysisEngine:
    """Return the engine that runs `command`, which all callers in this process share.

    The engine is ended when the process exits.
    """
    engine = AnalysisEngine(command, patience=patience)
    atexit.register(engine.close)
    return engine


def _explain(program: str, error: EngineError, last_words: str) -> str:
    logged = f" Its last message was {last_words!r}." if last_words else ""
    return f"The engine {program} {error}.{logged} Check its command and configuration."


def _ask(process: EngineProcess, games: Sequence[Game], visits: int) -> list[_Answer]:
    """Send a query for each game, and return the answers in the same order."""
    for number, game in enumerate(games):
        process.send(json.dumps(_query(game) | {"id": str(number), "maxVisits": visits}), "analyse")
    waiting = {str(number) for number in range(len(games))}
    answers: dict[int, _Answer] = {}
    points = games[0].size ** 2
    while waiting:
        if not (answer := _parse(process.read(b"\n"))):
            continue
        fits = (len(answer.policy), len(answer.ownership)) == (points + 1, points)
        if answer.id not in waiting or not fits:
            raise EngineError("answered a query that it was not sent")
        waiting.remove(answer.id)
        answers[int(answer.id)] = answer
        process.restart_timeout()
    return [answers[number] for number in range(len(games))]


def _query(game: Game) -> dict[str, object]:
    size, state = game.size, MatchState.of(Record.of(game), "tromp-taylor")
    setup = [(BLACK, point) for point in state.black_setup]
    setup += [(WHITE, point) for point in state.white_setup]
    return _EVERY_QUERY | {
        "boardXSize": size,
        "boardYSize": size,
        "komi": _accepted_komi(game),
        "initialStones": [(_LETTERS[colour], _vertex(point, size)) for colour, point in setup],
        "initialPlayer": _LETTERS[state.first],
        "moves": [(_LETTERS[colour], _vertex(action, size)) for colour, action in state.moves],
    }


_vertex = cache(to_vertex)


def _accepted_komi(game: Game) -> float:
    """Return the game's komi as KataGo accepts it: rounded to half a point, and at most ±150."""
    return max(min(round(2 * game.komi) / 2, _LARGEST_KOMI), -_LARGEST_KOMI)


def _parse(line: str) -> _Answer | None:
    """Return the answer on a line of the engine's output, or None for a warning."""
    try:
        content = json.loads(line)
        if "error" in content:
            raise EngineError(f"refused a query: {str(content['error'])[:200]!r}")
        return None if "warning" in content else _Answer.model_validate(content)
    except (ValueError, TypeError, ValidationError):
        raise EngineError(f"does not speak the analysis protocol: it wrote {line[:80]!r}") from None


def _to_output(games: Sequence[Game], answers: Sequence[_Answer]) -> NetOutput:
    probabilities = np.array([answer.policy for answer in answers], np.float32)
    policy = np.log(probabilities.clip(_LEAST_PROBABILITY))
    policy[~GO.legal_mask(games, games[0].size, sensible_moves)] = -np.inf
    roots = [answer.root_info for answer in answers]
    scores = [
        root.score_lead + (_accepted_komi(game) - game.komi) * (1 if game.to_move == BLACK else -1)
        for root, game in zip(roots, games, strict=True)
    ]
    return NetOutput(
        policy=policy,
        value=np.array([2 * root.winrate - 1 for root in roots], np.float32),
        ownership=np.array([answer.ownership for answer in answers], np.float32).clip(-1, 1),
        score=np.array(scores, np.float32),
        deviation=np.array([root.score_stdev for root in roots], np.float32),
    )
