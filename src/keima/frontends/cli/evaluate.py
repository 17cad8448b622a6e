"""The command `keima evaluate`."""

from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.options import GameFilters, ModelName, parse_filters

if TYPE_CHECKING:
    from keima.data.store import GameStore, Split
    from keima.go.record import Record
    from keima.models.resolve import StoredModel
    from keima.networks.evaluator import Evaluator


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
    from keima.networks.accuracy import move_scores, value_scores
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
        scores = {
            prefix: score(evaluator, chosen.samples(measured.indices, label="measuring"))
            for prefix, evaluator in evaluators.items()
        }
        figures = measured.summarise(scores)
        if description.head == "score":
            figures |= _outcome_figures(evaluators[""], store, split, positions, scratch)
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


def _outcome_figures(
    network: "Evaluator[Any]",
    store: "GameStore",
    split: str | None,
    most: int | None,
    scratch: Path,
) -> dict[str, float]:
    """Return metrics, by name, of how well a network predicts the outcomes of the games in `store`.

    Game records do not say who owns each point at the end, so that is estimated with the pretrained
    rollout policy, as the pipeline's `ownership` stage does. Handicap games, and games that were
    not won on the board or by resignation, are skipped. At most `most` positions are measured.
    """
    from keima.data.ownership import OwnershipDataset
    from keima.data.settings import OwnershipSettings
    from keima.data.store import GameStore, StoreWriter
    from keima.models.resolve import shipped_models
    from keima.networks.accuracy import summarise_outcomes
    from keima.networks.rollout import RolloutPolicy
    from keima.training.selfplay.ownership import consistent_with_result, final_ownership, labelled

    policy = RolloutPolicy.load(shipped_models(store.size) / "rollout-policy")
    writer = StoreWriter(scratch / "labelled", store.size)
    for game in store:
        record = game.record
        if split in (None, game.split) and record.black_outcome and not record.black_setup:
            owners = final_ownership(record, policy, OwnershipSettings().rollouts)
            writer.add(labelled(game, consistent_with_result(owners, record)))
    writer.close()
    chosen = OwnershipDataset(GameStore(writer.folder), scratch / "labelled cache", None)
    return summarise_outcomes(network, chosen.samples(chosen.spread(most), label="measuring"))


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
