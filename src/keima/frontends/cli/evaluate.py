"""The command `keima evaluate`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.options import ModelName

if TYPE_CHECKING:
    from keima.data.store import GameStore
    from keima.networks.evaluator import Evaluator


class SplitName(StrEnum):
    train = "train"
    validation = "validation"
    test = "test"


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
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure how well a model predicts the moves, winner, score and ownership of any games."""
    from keima.base.progress import note
    from keima.data.ingest import open_games
    from keima.data.positions import PositionDataset
    from keima.frontends.cli.tables import print_figures
    from keima.models.loading import load_rollout
    from keima.models.model import Model
    from keima.models.resolve import ONE_NETWORK, resolve
    from keima.networks import accuracy

    stored = resolve(model, ONE_NETWORK)
    description = stored.description
    komi = description.komi if description.kind == "value" else None
    with open_games(paths, None) as (store, scratch):
        # The evaluators are keyed by the prefix of their metrics.
        evaluators = {"": Model(stored.folder, store.size, symmetries).evaluator}
        if description.kind == "rollout":
            evaluators["tree_"] = load_rollout(stored.folder).tree_policy
        chosen = PositionDataset(store, scratch / "cache", split.value if split else None, komi)
        if not chosen:
            need = "" if komi is None else f" with a result, no handicap and a komi near {komi:g}"
            raise KeimaError(f"There is no game{need} to measure on. Give other games.")
        note(f"The model is {stored.name}.")
        indices = chosen.spread(positions)
        figures: dict[str, float] = {"positions": len(indices)}
        for prefix, evaluator in evaluators.items():
            samples = chosen.samples(indices, label="measuring")
            if description.kind == "value":
                summary = accuracy.summarise_values(accuracy.value_scores(evaluator, samples))
            else:
                summary = accuracy.summarise_moves(accuracy.move_scores(evaluator, samples))
            figures |= {prefix + name: figure for name, figure in summary.items()}
        if description.head == "score":
            figures |= _outcome_figures(evaluators[""], store, split, positions, scratch)
    print_figures(figures, as_json)


def _outcome_figures(
    network: "Evaluator[Any]",
    store: "GameStore",
    split: str | None,
    most: int | None,
    scratch: Path,
) -> dict[str, float]:
    """Return the metrics of a network's predictions of the games' outcomes.

    The games are labelled with the pretrained rollout policy, as in the `ownership` stage.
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
