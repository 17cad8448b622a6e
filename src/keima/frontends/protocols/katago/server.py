"""A server for KataGo's analysis protocol.

It reads one JSON query from each line, and writes a response for each position (each "turn" of the
game) that the query asks about.
"""

import json
import math
import queue
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import Any, TextIO

from keima.frontends.protocols.katago.figures import Figures
from keima.frontends.protocols.katago.queries import Query, QueryError, blaming
from keima.frontends.protocols.lines import LONGEST_LINE
from keima.go import BLACK, WHITE
from keima.go.match_state import MatchState
from keima.players.analysis.positions import Analyser, Analysis
from keima.players.spec import PlayerSpec
from keima.search.restrictions import Avoid

MOST_WAITING = 50_000
"""The most positions that can be queued for analysis. A query that would add more is refused."""

_AT_ONCE = 8
_DEFAULT_VISITS = 400
_MOVES_WITH_OWNERSHIP = 8


@dataclass(eq=False)
class _Task:
    """The job of analysing one position of a query: the one after its first `turn` moves."""

    query: Query
    whole_game: MatchState
    turn: int
    priority: int
    avoid: list[Avoid]
    analysis: Analysis | None = None
    seconds: float = 0
    """The seconds that this position has been searched for.

    Several positions are searched together, and each is charged the whole of their shared time.
    """
    reported_at: float = 0


class AnalysisServer:
    def __init__(self, spec: PlayerSpec, responses: TextIO) -> None:
        self._spec, self._responses = spec, responses
        self._tasks: list[_Task] = []
        """The unfinished tasks, highest priority first."""
        self._analyser = cache(lambda size: Analyser.of(spec.on_board(size), size))
        Analyser.of(spec)

    def serve(self, lines: Iterable[bytes], finishes: bool = True) -> None:
        """Answer the queries in `lines`.

        When the lines end, the queries that are still waiting are answered only if `finishes`.
        """
        waiting: queue.Queue[bytes | None] = queue.Queue(1000)

        def read() -> None:
            for line in lines:
                waiting.put(line)
            waiting.put(None)

        threading.Thread(target=read, daemon=True).start()
        with suppress(BrokenPipeError):
            while True:
                if self._tasks and waiting.empty():
                    self._search()
                elif (line := waiting.get()) is None:
                    break
                elif line.strip():
                    self._receive(line)
            while finishes and self._tasks:
                self._search()

    def _receive(self, line: bytes) -> None:
        try:
            if len(line) > LONGEST_LINE:
                raise ValueError(f"the line is longer than {LONGEST_LINE >> 20} MB")
            content = json.loads(line)
        except (ValueError, RecursionError) as error:
            self._send({"error": f"Could not parse input line as json request: {error}"})
            return
        if not (isinstance(content, dict) and isinstance(content.get("id"), str)):
            self._send({"error": 'Request must have a string "id" field'})
            return
        try:
            self._act(content) if "action" in content else self._enqueue(Query.read(content))
        except QueryError as error:
            self._send({"id": content["id"], "error": error.args[0], "field": error.args[1]})

    def _enqueue(self, query: Query) -> None:
        state, turns, avoid = query.state(), query.turns(), query.avoid()
        with blaming("boardXSize"):
            self._analyser(state.size)
        if len(self._tasks) + len(turns) > MOST_WAITING:
            raise QueryError(f"At most {MOST_WAITING:,} positions can wait", "analyzeTurns")
        if not turns:
            raise QueryError("Must name at least one turn", "analyzeTurns")
        for field, warning in query.warnings().items():
            self._send({"id": query.id, "field": field, "warning": warning})
        self._tasks += [_Task(query, state, turn, priority, avoid) for turn, priority in turns]
        self._tasks.sort(key=lambda task: -task.priority)
        self._free_waiting_trees()

    def _free_waiting_trees(self) -> None:
        """Discard the trees of searches that more urgent ones have displaced, if they are large.

        Together they keep at most half of `memory_mb`, and the least urgent are discarded first.
        Such a search starts again when its turn comes.
        """
        room = (self._spec.settings.memory_mb << 20) // 2
        for task in self._tasks[_AT_ONCE:]:
            if task.analysis and task.analysis.memory > room:
                task.analysis, task.seconds = None, 0
            elif task.analysis:
                room -= task.analysis.memory

    def _act(self, content: dict[str, Any]) -> None:
        action, turns = content["action"], content.get("turnNumbers")
        if action == "query_version":
            content |= {"version": version("keima"), "git_hash": "<omitted>"}
        elif action in ("terminate", "terminate_all"):
            if action == "terminate" and not isinstance(content.get("terminateId"), str):
                raise QueryError('Must have a string "terminateId" field', "terminateId")
            if not isinstance(turns, list | None):
                raise QueryError("Must be an array of integers", "turnNumbers")
            self._finish(
                task
                for task in self._tasks
                if (action == "terminate_all" or task.query.id == content["terminateId"])
                and (turns is None or task.turn in turns)
            )
        elif action != "clear_cache":  # there is no cache
            raise QueryError(
                "Must be query_version, clear_cache, terminate or terminate_all", "action"
            )
        self._send(content)

    def _search(self) -> None:
        """Search each of the few positions of highest priority by one more batch of leaves.

        A response is sent for each position whose search has finished or whose progress report is
        due.
        """
        started, tasks = time.monotonic(), self._tasks[:_AT_ONCE]
        memory = sum(task.analysis.memory for task in self._tasks if task.analysis)
        for size in {task.whole_game.size for task in tasks}:
            own = [self._begun(task) for task in tasks if task.whole_game.size == size]
            self._analyser(size).advance(own, memory - sum(each.memory for each in own))
        now, finished = time.monotonic(), []
        for task in tasks:
            task.seconds += now - started
            limit, every = (
                task.query.override_settings.max_time,
                task.query.report_during_search_every,
            )
            if self._begun(task).left <= 0 or task.seconds >= self._seconds(limit):
                finished.append(task)
            elif every and now - task.reported_at >= every:
                task.reported_at = now
                self._send(self._response(task, is_final=False))
        self._finish(finished)

    def _seconds(self, asked: float | None) -> float:
        return (self._spec.settings.seconds or math.inf) if asked is None else asked

    def _begun(self, task: _Task) -> Analysis:
        if not task.analysis:
            query = task.query
            state = query.position(task.whole_game, task.turn)
            visits = query.max_visits or query.override_settings.max_visits
            visits = visits or self._spec.settings.sims or _DEFAULT_VISITS
            analyser = self._analyser(state.size)
            task.analysis = analyser.begin(state, state.to_move, visits, task.avoid)
            task.reported_at = time.monotonic()
        return task.analysis

    def _finish(self, tasks: Iterable[_Task]) -> None:
        finished = dict.fromkeys(tasks)
        for task in finished:
            self._send(self._response(task, is_final=True))
        if finished:
            self._tasks = [task for task in self._tasks if task not in finished]

    def _response(self, task: _Task, is_final: bool) -> dict[str, Any]:
        query, analysis = task.query, task.analysis
        response = {"id": query.id, "isDuringSearch": not is_final, "turnNumber": task.turn}
        if not analysis:
            return response | {"noResults": True}
        analyser = self._analyser(analysis.state.size)
        found = analyser.result(analysis)
        game, raw = found.game, analyser.evaluate(analysis.state, [found.game])
        viewers = {"BLACK": BLACK, "WHITE": WHITE, "SIDETOMOVE": game.to_move}
        viewer = viewers[query.override_settings.report_analysis_winrates_as]
        sign = 1 if viewer == game.to_move else -1
        figures = Figures(found, float(raw.deviation[0]), sign, query.include_no_result_value)
        moves = [move | {"pv": move["pv"][: query.analysis_pv_len + 1]} for move in figures.moves()]
        if query.include_moves_ownership and moves:
            first = found.moves[: min(len(moves), _MOVES_WITH_OWNERSHIP)]
            after = analyser.evaluate(analysis.state, [game.after([m.action]) for m in first])
            for move, ownership in zip(moves, after.ownership, strict=False):
                move["ownership"] = figures.ownership(-ownership)
        root = figures.root() | {"currentPlayer": "B" if game.to_move == BLACK else "W"}
        del root["scoreMean"]  # KataGo reports it for the root only in GTP
        response |= {"moveInfos": moves, "rootInfo": root}
        if query.include_ownership:
            response["ownership"] = figures.ownership(raw.ownership[0])
        if query.include_policy:
            response["policy"] = figures.policy(analyser.policy(analysis.state, game, 0))
        return response

    def _send(self, content: dict[str, Any]) -> None:
        print(json.dumps(content, separators=(",", ":")), file=self._responses, flush=True)
