"""The `champion` alias, which marks the best version of a model in MLflow's registry.

MLflow keeps no history of an alias, so each time that the alias moves to another version, the
change is recorded in a tag of the registered model.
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
    """A record that the `champion` alias of a registered model was moved to a version."""

    version: int
    """The number of the version that received the `champion` alias."""
    reason: str
    time: datetime | None = None
    """When the alias was moved, or None if that is unknown because another program moved it."""
    is_rollback: bool = False


def champion(name: str) -> int | None:
    """Return the number of the version of a registered model that has the `champion` alias.

    The result is None if the model or the alias does not exist.
    """
    model = registered_model(open_experiment()[0], name)
    return int(model.aliases[CHAMPION]) if model and CHAMPION in model.aliases else None


def history(client: MlflowClient, name: str) -> list[Move]:
    """Return a record of each time that a model's `champion` alias was moved, oldest first.

    If another program has moved the alias since Keima last did, the list ends with a record for the
    version that has the alias now.
    """
    model = existing_model(client, name)
    keys = sorted(key for key in model.tags if key.startswith(tags.MOVE))
    moves = [Move.model_validate_json(model.tags[key]) for key in keys]
    holder = int(model.aliases.get(CHAMPION, 0))
    if holder and (not moves or moves[-1].version != holder):
        moves.append(Move(version=holder, reason="Keima has no record of this move."))
    return moves


def set_champion(name: str, version: int, reason: str, replacing: int | None) -> None:
    """Move the `champion` alias of the registered model `name` to `version`.

    `replacing` is the version that the caller expects to have the alias now, or None for no
    version. If the alias has moved meanwhile, KeimaError is raised.
    """
    client, _ = open_experiment()
    check_board(client, name, board_of(client, model_version(client, f"models:/{name}/{version}")))
    _move(client, name, Move(version=version, reason=reason), replacing)


def roll_back(name: str, reason: str) -> tuple[int, int]:
    """Give a model's `champion` alias back to the version that had it before the current one.

    Each further call goes back one more champion. Return the numbers of the version that lost the
    alias and of the version that regained it.
    """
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
    """Return whether a version's most recent loss of the `champion` alias was by a rollback.

    A rollback gives the alias back to the previous champion, as `keima models rollback` does.
    """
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
