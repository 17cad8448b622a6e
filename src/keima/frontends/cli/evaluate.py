"""The command `keima evaluate`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.options import GameFilters, ModelName, parse_filters

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from keima.data.positions import PositionDataset
    from keima.data.samples import Sample
    from keima.data.store import Split
    from keima.go.record import Record
    from keima.models.resolve import StoredModel


class SplitName(StrEnum):
    train = "train"
    validation = "validation"
    test = "test"


class GroupingName(StrEnum):
    account = "account"
    rank = "rank"
    handicap = "handicap"
    move = "move"


def evaluate(
    model: ModelName,
    paths: Annotated[list[Path], typer.Argument(help="Archives, SGF files, folders or a store.")],
    symmetries: Annotated[
        int, typer.Option(min=1, max=8, help="The number of symmetries to average a network over.")
    ] = 1,
    split: Annotated[
        SplitName | None, typer.Option(help="Use only this split of a game store.")
    ] = None,
    positions: Annotated[
        int | None, typer.Option(min=1, help="The most positions to use, spread over the games.")
    ] = None,
    filters: GameFilters = None,
    by: Annotated[
        list[GroupingName] | None,
        typer.Option(help="Break the figures down by this property; repeatable."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure how well a model predicts the moves and outcomes of the given games.

    Depending on the model, the outcomes are the winner, the score, and which side owns each point
    at the end of the game.
    """
    from keima.base.progress import note
    from keima.data.filters import filter_store
    from keima.data.ingest import open_games
    from keima.data.positions import PositionDataset
    from keima.frontends.cli.tables import print_breakdowns
    from keima.models.loading import load_rollout
    from keima.models.model import Model
    from keima.models.resolve import ONE_NETWORK, resolve
    from keima.networks.accuracy import (
        move_and_outcome_scores,
        move_scores,
        summarise_outcomes,
        value_scores,
    )
    from keima.networks.breakdown import GROUPINGS, MeasuredPositions

    wanted = parse_filters(filters)
    only: Split | None = split.value if split else None
    stored = resolve(model, ONE_NETWORK)
    description = stored.description
    komi = description.komi if description.kind == "value" else None
    with open_games(paths, None) as (store, scratch):
        # The evaluators are keyed by the prefix of their metrics.
        evaluators = {"": Model(stored.folder, store.size, symmetries).evaluator}
        if description.kind == "rollout":
            evaluators["tree_"] = load_rollout(stored.folder).tree_policy
        if filters:
            store = filter_store(store, only, wanted, scratch / "filtered")
        chosen = PositionDataset(store, scratch / "cache", only, komi)
        if not chosen:
            need = "" if komi is None else f" with a result, no handicap and a komi near {komi:g}"
            raise KeimaError(f"There is no game{need} to measure on. Give other games.")
        note(f"The model is {stored.name}.")
        measured = MeasuredPositions(chosen, positions)
        trained_on = _count_training_games(stored, measured.records())
        score = value_scores if description.kind == "value" else move_scores
        if description.head == "score":
            samples = _with_owners(chosen, measured.indices)
            moves, outcomes = move_and_outcome_scores(evaluators[""], samples)
            scores, of_outcomes = {"": moves}, summarise_outcomes(outcomes)
        else:
            of_outcomes = {}
            scores = {
                prefix: score(evaluator, chosen.samples(measured.indices, label="measuring"))
                for prefix, evaluator in evaluators.items()
            }
        figures = measured.summarise(scores) | of_outcomes
        if trained_on is not None:
            figures["training_games"] = trained_on
        breakdowns = {
            name.value: [
                (category.text, measured.summarise(scores, rows))
                for category, rows in measured.groups(GROUPINGS[name]).items()
            ]
            for name in by or ()
        }
    print_breakdowns(figures, breakdowns, as_json)


def _with_owners(dataset: "PositionDataset", indices: "NDArray[np.int64]") -> Iterator["Sample"]:
    """Yield some positions of a dataset in batches, with the final score and ownership.

    Game records do not say who owns each point, so that is estimated with the pretrained rollout
    policy, as the pipeline's `ownership` stage does. It is NaN in handicap games, and in games that
    were not won on the board or by resignation.
    """
    import numpy as np

    from keima.base.settings import Resources
    from keima.base.workers import map_on_threads
    from keima.data.settings import OwnershipSettings
    from keima.go import BLACK
    from keima.go.scoring import counted_score
    from keima.models.loading import load_rollout
    from keima.models.resolve import shipped_models
    from keima.training.selfplay.ownership import consistent_with_result, final_ownership, label

    policy = load_rollout(shipped_models(dataset.size) / "rollout-policy")
    rollouts = OwnershipSettings().rollouts

    def black_owners(record: "Record") -> "NDArray[Any]":
        if record.black_outcome and not record.black_setup:
            owners = consistent_with_result(final_ownership(record, policy, rollouts), record)
            if len(owners):
                return (label(owners) / 100).astype(np.float32)
        return np.full(record.size**2, np.nan, np.float32)

    numbers, rows = np.unique(dataset.game_numbers(indices), return_inverse=True)
    records = list(dataset.records(numbers))
    scores = np.array([counted_score(record.result) for record in records], np.float32)
    labels = np.stack(list(map_on_threads(black_owners, records, Resources().core_count())))
    for sample in dataset.samples(indices, label="measuring"):
        own, rows = np.split(rows, [len(sample.games)])
        signs = np.array([1 if game.to_move == BLACK else -1 for game in sample.games], np.float32)
        yield replace(
            sample, owners=labels[own] * signs[:, None], counted_scores=scores[own] * signs
        )


def _count_training_games(model: "StoredModel", games: Iterable["Record"]) -> int | None:
    """Print and return how many of `games` were in the model's training data.

    The result is None if the model's training games are not known.
    """
    from keima.base.progress import note, warn
    from keima.data.identity import symmetric_identity
    from keima.models.training_games import training_games

    if (known := training_games(model.folder)) is None:
        note("It is not known which games the model was trained on.")
        return None
    found = [symmetric_identity(game) in known for game in games]
    text = f"The model's recorded training data has {sum(found):,} of these {len(found):,} games."
    if any(found):
        warn(f"{text} For a fair measurement, use other games or a store's --split test.")
    else:
        note(text)
    if model.description.start:
        note("That count leaves out the games of the model that its training started from.")
    return sum(found)
