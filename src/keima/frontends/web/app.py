"""The HTTP routes of the server behind the Go board that `keima web` shows in a browser."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, TypeVar

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, PlainTextResponse, Response, StreamingResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field

from keima.base.errors import KeimaError
from keima.base.settings import BoardSize
from keima.frontends.web.games import Count, Line, NewGame, open_game, position
from keima.frontends.web.guard import MOST_BYTES, Guard
from keima.frontends.web.library import find_collections
from keima.frontends.web.players import Opponent, find_players
from keima.frontends.web.searches import Reports, SearchRequest, watch_review, watch_search
from keima.go.sgf_tree import MOST_NODES, Node, write_tree
from keima.models.loading import load_rollout
from keima.models.resolve import shipped_models
from keima.players.analysis.annotation import annotated
from keima.players.analysis.review import Review
from keima.players.engine.bot import RESIGN
from keima.players.engine.settings import LEVELS

HOST = "127.0.0.1"
MOST_SEARCHES = 6

Item = TypeVar("Item")
Json = dict[str, Any]


class Turn(Line):
    level: Annotated[int, Field(ge=1, le=len(LEVELS))]


class Export(BaseModel):
    nodes: Annotated[list[Node], Field(min_length=1, max_length=MOST_NODES)]
    size: BoardSize
    review: Review | None = None


def make_app(root: Path | None, player: str) -> FastAPI:
    collections, opened = find_collections(root), ""
    if root and root.is_file():
        open_game(collections[0].content(0), str(root))
        opened = uuid.uuid4().hex  # lets the page detect that the server has restarted
    players = find_players(root, player)
    opponent, searches = Opponent(players[0]), asyncio.Semaphore(MOST_SEARCHES)
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard)
    for kind in (KeimaError, OSError, IndexError, RequestValidationError):
        app.add_exception_handler(kind, _refuse)

    def stream(request: Request, begin: Callable[[], Reports]) -> Response:
        """Start a search by calling `begin`, and stream its progress reports as lines of JSON.

        The search stops if the browser disconnects.
        """

        async def lines() -> AsyncIterator[str]:
            try:
                _check_room(searches)
                async with searches:
                    reports = await run_in_threadpool(begin)
                    while not await request.is_disconnected():
                        if not (report := await run_in_threadpool(lambda: next(reports, None))):
                            return
                        yield json.dumps(report) + "\n"
            except KeimaError as error:
                yield json.dumps({"error": str(error)}) + "\n"

        return StreamingResponse(lines(), media_type="application/x-ndjson")

    @app.get("/api/about")
    def about() -> Json:
        return {
            "players": [{"name": each.name, "sizes": each.sizes} for each in players],
            "models": players[0].model_names(),
            "levels": len(LEVELS),
            "collections": [each.name for each in collections],
            "opened": opened,
            "most_bytes": MOST_BYTES,
        }

    @app.get("/api/collections/{collection}")
    def titles(collection: int) -> list[str]:
        return _chosen(collections, collection).titles()

    @app.get("/api/collections/{collection}/{number}")
    def stored_game(collection: int, number: int) -> Json:
        title = _chosen(titles(collection), number)
        return open_game(collections[collection].content(number), title)

    @app.post("/api/open")
    async def open_upload(request: Request, name: str = "the file") -> Json:
        return await run_in_threadpool(open_game, await request.body(), name[:200])

    @app.post("/api/new")
    def new_game(game: NewGame) -> Json:
        return open_game(game.sgf(), "a new game")

    app.post("/api/position")(position)

    @app.post("/api/move")
    async def move(turn: Turn) -> Json:
        _check_room(searches)
        async with searches:
            action = await run_in_threadpool(lambda: opponent.move(turn.state(), turn.level))
        return {"resigns": action == RESIGN, "action": action}

    @app.post("/api/count")
    def count(counted: Count) -> Json:
        return counted.count(load_rollout(shipped_models(counted.state().size) / "rollout-policy"))

    @app.post("/api/search")
    def search(asked: SearchRequest, request: Request) -> Response:
        state, choice = asked.state(), _chosen(players, asked.player)
        return stream(request, lambda: watch_search(choice.analyser(state.size), state, asked))

    @app.post("/api/review")
    def review(line: Line, request: Request) -> Response:
        state = line.state()
        return stream(request, lambda: watch_review(players[0].analyser(state.size), state))

    @app.post("/api/sgf")
    def sgf(game: Export) -> Response:
        nodes = annotated(game.nodes, game.review, game.size) if game.review else game.nodes
        return PlainTextResponse(write_tree(nodes))

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    return app


def _chosen(items: Sequence[Item], number: int) -> Item:
    if not 0 <= number < len(items):
        raise KeimaError("The server has no such game or player. Reload the page.")
    return items[number]


def _check_room(searches: asyncio.Semaphore) -> None:
    if searches.locked():
        raise KeimaError(f"{MOST_SEARCHES} searches are running, which is the most. Close a tab.")


def _refuse(request: Request, error: Exception) -> Response:
    text = str(error)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        text = f"{fault['loc'][-1]}: {fault['msg']}."
    return JSONResponse({"error": text}, 400)
