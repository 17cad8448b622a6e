"""The HTTP routes of the server behind the Go board that `keima web` shows in a browser."""

import json
import uuid
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import Response
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel, Field
from starlette.requests import ClientDisconnect

from keima.base.errors import KeimaError
from keima.base.settings import BoardSize
from keima.frontends.web.count import count
from keima.frontends.web.games import NewGame, open_file, open_game, position
from keima.frontends.web.guard import MOST_BYTES, Guard
from keima.frontends.web.library import Library, Listing
from keima.frontends.web.players import Players
from keima.frontends.web.search_queue import SearchQueue
from keima.frontends.web.searches import (
    Attempt,
    PlayerRequest,
    SearchRequest,
    watch_attempt,
    watch_review,
    watch_search,
)
from keima.go.game_file import read_file
from keima.go.sgf_text import charset_named
from keima.go.sgf_tree import MOST_NODES, Node, write_tree
from keima.players.analysis.annotation import annotated
from keima.players.analysis.review import Review
from keima.players.engine.bot import RESIGN
from keima.players.engine.settings import LEVELS
from keima.stages.recipe import PARAMS

HOST = "127.0.0.1"

Json = dict[str, Any]


class Turn(PlayerRequest):
    level: Annotated[int, Field(ge=1, le=len(LEVELS))] | None = None
    """The player's strength, or None for a hint."""


class Export(BaseModel):
    nodes: Annotated[list[Node], Field(min_length=1, max_length=MOST_NODES)]
    size: BoardSize
    review: Review | None = None
    guess: str = ""
    """The encoding in which the game was read, if that was only guessed."""


def make_app(games: Path | None, player: str) -> FastAPI:
    """Return the server for the games under a path, which defaults to the current workspace."""
    library = Library(games or (Path() if Path(PARAMS).exists() else None))
    opened = ""
    if games and games.is_file():
        open_file(read_file(games), str(games))
        opened = uuid.uuid4().hex  # lets the page detect that the server has restarted
    players, queue = Players(library, player), SearchQueue()
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard)
    for kind in (KeimaError, OSError, IndexError, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _refuse)

    @app.get("/api/about")
    def about() -> Json:
        return {
            "players": [{"name": each.name, "sizes": each.sizes} for each in players.choices()],
            "size": players.board_size(),
            "levels": len(LEVELS),
            "collections": list(library.collections()),
            "first_view": "review" if games else "play",
            "opened": opened,
            "most_bytes": MOST_BYTES,
        }

    @app.get("/api/model")
    def model(size: BoardSize, player: str = "") -> Json:
        return players.named(player).model(size)

    @app.get("/api/games")
    def listing(collection: str) -> Listing:
        return library.listing(collection)

    @app.get("/api/open")
    def open_stored(collection: str, name: str, number: int = 0) -> Json:
        return open_file(library.content(collection, name), name, number)

    @app.post("/api/open")
    async def open_upload(
        request: Request, name: str = "the file", number: int = 0, encoding: str = ""
    ) -> Json:
        content = await request.body()
        return await run_in_threadpool(open_file, content, name[:200], number, encoding)

    @app.post("/api/new")
    def new_game(game: NewGame) -> Json:
        return open_game(game.sgf(), "keima.sgf")

    app.post("/api/position")(position)
    app.post("/api/count")(count)

    @app.post("/api/move")
    def move(turn: Turn) -> Json:
        action = players.move(turn.player, turn.state(), turn.level)
        return {"resigns": action == RESIGN, "action": action}

    @app.post("/api/search")
    async def search(asked: SearchRequest) -> str:
        return queue.add(watch_search(await run_in_threadpool(players.named, asked.player), asked))

    @app.post("/api/review")
    async def review(asked: PlayerRequest) -> str:
        return queue.add(watch_review(await run_in_threadpool(players.named, asked.player), asked))

    @app.post("/api/attempt")
    async def attempt(asked: Attempt) -> str:
        return queue.add(watch_attempt(await run_in_threadpool(players.named, asked.player), asked))

    @app.post("/api/reports/{key}")
    async def next_report(key: str, request: Request, hidden: bool = False) -> Json:
        return await queue.advance(key, hidden, request.is_disconnected)

    @app.post("/api/sgf")
    def sgf(game: Export) -> Response:
        if game.review and game.review.progress < 1:
            raise KeimaError("The review has not finished.")
        if game.guess:
            charset_named(game.guess)
        nodes = annotated(game.nodes, game.review, game.size) if game.review else game.nodes
        return Response(write_tree(nodes, game.guess), media_type="application/x-go-sgf")

    app.mount("/", StaticFiles(directory=Path(__file__).parent / "page", html=True))
    return app


def _refuse(request: Request, error: Exception) -> Response:
    text = str(error)
    if isinstance(error, RequestValidationError):
        fault = error.errors()[0]
        text = f"{fault['loc'][-1]}: {fault['msg']}."
    return Response(json.dumps({"error": text}), 400, media_type="application/json")
