"""The `champion` alias of a registered model, and the history of its moves.

MLflow keeps no history of an alias, so each move is recorded in a tag of the registered model.
"""

from datetime import UTC, datetime
from itertools import pairwise

from mlflow import MlflowClient
from pydantic import BaseModel

from keima.base.errors import KeimaError
from keima.models.registry import tags
from keima.models.registry.connection import open_experiment, store_lock
from keima.models.registry.versions import (
    CHAMPION,
    board_of,
    check_board,
    existing_model,
    model_version,
    registered_model,
)


class Move(BaseModel, frozen=True):
    """One move of the `champion` alias."""

    version: int
    """The version that became the champion."""
    reason: str
    time: datetime | None = None
    """The time of the move, which is unknown if another program made it."""
    is_rollback: bool = False


def champion(name: str) -> int | None:
    """Return the number of a model's champion, or None if the model or its alias does not exist."""
    model = registered_model(open_experiment()[0], name)
    return int(model.aliases[CHAMPION]) if model and CHAMPION in model.aliases else None


def history(client: MlflowClient, name: str) -> list[Move]:
    """Return the moves of a model's alias, oldest first.

    If the alias is not where Keima left it, the list ends with a move to where it is now.
    """
    model = existing_model(client, name)
    keys = sorted(key for key in model.tags if key.startswith(tags.MOVE))
    moves = [Move.model_validate_json(model.tags[key]) for key in keys]
    holder = int(model.aliases.get(CHAMPION, 0))
    if holder and (not moves or moves[-1].version != holder):
        moves.append(Move(version=holder, reason="Keima has no record of this move."))
    return moves


def set_champion(name: str, version: int, reason: str, replacing: int | None) -> None:
    """Move the alias to a version, provided that its holder is still `replacing`."""
    client, _ = open_experiment()
    check_board(client, name, board_of(client, model_version(client, f"models:/{name}/{version}")))
    _move(client, name, Move(version=version, reason=reason), replacing)


def roll_back(name: str, reason: str) -> tuple[int, int]:
    """Undo the latest promotion that is not yet undone. Return the old and the new champion."""
    client, _ = open_experiment()
    holders: list[int] = []
    for move in history(client, name):
        if move.is_rollback:
            holders.pop()
        else:
            holders.append(move.version)
    if len(holders) < 2:
        raise KeimaError(f"{name} has no earlier champion. Choose one with `keima models promote`.")
    earlier, holder = holders[-2:]
    model_version(client, f"models:/{name}/{earlier}")  # it may have been deleted
    _move(client, name, Move(version=earlier, reason=reason, is_rollback=True), champion(name))
    return holder, earlier


def was_rolled_back(name: str, version: int) -> bool:
    """Return whether a version lost the alias by a rollback, the last time that it held it."""
    moves, found = history(open_experiment()[0], name), False
    for held, following in pairwise(moves):
        if held.version == version:
            found = following.is_rollback
    return found


def _move(client: MlflowClient, name: str, move: Move, replacing: int | None) -> None:
    with store_lock():
        model = existing_model(client, name)
        if int(model.aliases.get(CHAMPION, 0)) != (replacing or 0):
            raise KeimaError(f"The champion of {name} has changed meanwhile. Run this again.")
        moves = [*history(client, name), move.model_copy(update={"time": datetime.now(UTC)})]
        client.set_registered_model_alias(name, CHAMPION, str(move.version))
        for number, each in enumerate(moves, 1):
            if (key := f"{tags.MOVE}{number:05}") not in model.tags:
                client.set_registered_model_tag(name, key, each.model_dump_json())
