"""keima evaluate."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from keima.base.errors import KeimaError

if TYPE_CHECKING:
    from keima.data.store import GameStore
    from keima.networks.evaluator import Evaluator


class SplitName(StrEnum):
    train = "train"
    validation = "validation"
    test = "test"


def evaluate(
    model: Annotated[Path, typer.Argument(help="A model folder, such as out/sl-policy.")],
    paths: Annotated[list[Path], typer.Argument(help="Archives, SGF files, folders or a store.")],
    symmetries: Annotated[
        int, typer.Option(min=1, max=8, help="Average a network over so many symmetries.")
    ] = 1,
    split: Annotated[SplitName | None, typer.Option(help="Only this split of a store.")] = None,
    positions: Annotated[
        int | None, typer.Option(min=1, help="At most so many, spread over the games.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure how well a model predicts the moves, winner, score and ownership of any games."""
    from keima.cli.tables import print_figures
    from keima.data.ingest import open_games
    from keima.data.positions import PositionDataset
    from keima.networks import accuracy
    from keima.networks.model_files import describe

    model = model.parent if model.is_file() and model.stem == "model" else model
    description = describe(model)
    komi = description.komi if description.kind == "value" else None
    with open_games(paths, None) as (store, scratch):
        evaluators = _load(model, description.kind, store.size, symmetries)
        chosen = PositionDataset(store, scratch / "cache", split.value if split else None, komi)
        if not chosen:
            need = "" if komi is None else f" with a result, no handicap and a komi near {komi:g}"
            raise KeimaError(f"There is no game{need} to measure on. Give other games.")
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
    """The games are labelled as the `ownership` stage does, by the pretrained rollout policy."""
    from keima.data.ownership import OwnershipDataset
    from keima.data.settings import OwnershipSettings
    from keima.data.store import GameStore, StoreWriter
    from keima.networks.accuracy import summarise_outcomes
    from keima.networks.rollout import RolloutPolicy
    from keima.pretrained.model_paths import shipped_models
    from keima.selfplay.ownership import consistent_with_result, final_ownership, labelled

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


def _load(model: Path, kind: str, size: int, symmetries: int) -> dict[str, "Evaluator[Any]"]:
    """By the prefix of their figures."""
    if kind == "rollout":
        from keima.networks.rollout import RolloutPolicy

        policy = RolloutPolicy.load(model, size)
        return {"": policy.policy, "tree_": policy.tree_policy}

    from keima.base.settings import Resources
    from keima.networks.hardware import Hardware
    from keima.networks.inference import averaged
    from keima.networks.networks import PolicyNetwork, ValueNetwork
    from keima.networks.zero import ZeroNetwork

    kinds: dict[str, Any] = {"policy": PolicyNetwork, "value": ValueNetwork, "zero": ZeroNetwork}
    return {"": averaged(kinds[kind].load(model, size), Hardware.choose(Resources()), symmetries)}
