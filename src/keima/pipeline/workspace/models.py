"""The models from outside a run that its stages read: starting models, teachers and baselines."""

import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from keima.base.errors import KeimaError
from keima.base.files import atomic_write
from keima.base.progress import note
from keima.models.resolve import (
    BEST_FIRST,
    ONE_NETWORK,
    PAPER_STAGES,
    PRETRAINED,
    SHIPPED,
    find_part,
    resolve,
)
from keima.networks.model_files import DESCRIPTION, WEIGHTS, read_model
from keima.networks.search_file import SEARCH
from keima.pipeline.workspace import dvc
from keima.stages.recipe import Recipe, changed
from keima.stages.table import DATA, FETCHED, PACKAGE, promoted_stage, stage_table

_KINDS = {
    "sl-policy": "policy",
    "rl-policy": "policy",
    "rollout-policy": "rollout",
    "value": "value",
}
# The settings that can name a model, each with the parts of a run that it can take.
_MODEL_SETTINGS: dict[str, tuple[str, ...]] = {
    **{f"{stage.replace('-', '_')}.start": (stage,) for stage in PAPER_STAGES},
    **dict.fromkeys(("policy_value.start", "zero.start", "labels.student"), ONE_NETWORK),
    "rl_policy.baseline": ("value",),
    "labels.teacher": BEST_FIRST,
}
_ALIAS = re.compile(r"models:/.+(@.+|/latest)")


def outside_models(recipe: Recipe) -> dict[tuple[str, str], str]:
    """Return the folder of each model that a stage reads from outside the run.

    The keys are (stage, input name). The folders are spelt as they are in `dvc.yaml`.
    """
    stages = stage_table(recipe)
    return {(s.name, name): f for s in stages for name, f in s.folders.items() if name != DATA}


def with_models_of_runs(root: Path, recipe: Recipe) -> Recipe:
    """Return the recipe with each path to a workspace replaced by the path to the model in it.

    DVC then tracks that model's folder, and not the whole of the other workspace.
    """
    moved, named = {}, set(outside_models(recipe).values())
    for key, wanted in _MODEL_SETTINGS.items():
        name = recipe.section(key)
        if name in named and (folder := find_part(root / name, wanted)):
            moved[key] = str(Path(name, folder.relative_to(root / name)))
    return changed(recipe, moved) if moved else recipe


def with_folders(recipe: Recipe, moved: Mapping[str, str]) -> Recipe:
    """Return the recipe with the models' folders replaced, given the new path of each old one."""
    named = {key: recipe.section(key) for key in _MODEL_SETTINGS}
    return changed(recipe, {key: moved[name] for key, name in named.items() if name in moved})


def with_versions(recipe: Recipe, versions: dict[str, str]) -> Recipe:
    """Return the recipe with each MLflow alias replaced by the address of one version.

    An alias that is not yet in `versions` is resolved now, and added there. The run then trains
    from the same weights, however the alias moves later.
    """
    pinned = {}
    for key in _MODEL_SETTINGS:
        if _ALIAS.fullmatch(alias := recipe.section(key) or ""):
            if alias not in versions:
                from keima.models.registry.versions import pin_version  # MLflow is slow to import

                versions[alias] = pin_version(alias)
                note(f"{key}: {alias} is {versions[alias]}.")
            pinned[key] = versions[alias]
    return changed(recipe, pinned) if pinned else recipe


def names_an_alias(recipe: Recipe) -> bool:
    """Return whether a recipe names a model by an MLflow alias, which may move at any time."""
    return any(_ALIAS.fullmatch(recipe.section(key) or "") for key in _MODEL_SETTINGS)


def fetched_aliases(root: Path) -> list[str]:
    """Return the MLflow aliases whose models the workspace stores under the alias's own name."""
    names = (unquote(pin.stem) for pin in (root / FETCHED).glob("*.dvc"))
    return [name for name in names if _ALIAS.fullmatch(name)]


def locate(root: Path, folder: str) -> Path:
    """Return the absolute path of a model's folder.

    A pretrained model is found in the package, so the workspace need not link to the package yet.
    """
    if folder.startswith(f"{PACKAGE}/"):
        return PRETRAINED.parent / Path(folder).relative_to(PACKAGE)
    return (root / folder).resolve()


@contextmanager
def fetched_models(root: Path, recipe: Recipe) -> Iterator[list[Path]]:
    """Check every model from outside the run, and yield temporary copies of new MLflow models.

    The workspace is not changed. A model that the workspace already has is not fetched again.
    """
    with tempfile.TemporaryDirectory() as scratch:
        for (stage, name), folder in outside_models(recipe).items():
            model = locate(root, folder)
            if any(model.is_relative_to(root.resolve() / s.output) for s in stage_table(recipe)):
                raise KeimaError(
                    f"{folder} belongs to this run, which would replace it. "
                    "Copy it to another folder, and name the copy."
                )
            if folder.startswith(f"{FETCHED}/") and not model.exists():
                model = _fetch(model, Path(scratch))
            if not model.is_dir():
                raise KeimaError(
                    f"There is no folder {model}. Name a model's folder: an absolute path, "
                    "or one from the workspace."
                )
            if name == "baseline":
                _check(model, recipe, "value")
            elif name in ("start", "student"):
                _check(model, recipe, _KINDS.get(stage, "zero"))
            elif name == "teacher" and recipe.labels.engine is None:
                resolve(model)
        yield list(Path(scratch).iterdir())


def check_promotion(recipe: Recipe) -> None:
    """Refuse a player that the `promote` stage could not use, before any time goes on training."""
    if not recipe.promote.model:
        return

    from keima.players.parsing import parse_player

    own, first = recipe.promote.player, recipe.promote.first_opponent
    if re.search(r",\s*from=", own) or parse_player(own, size=9).model is None:
        raise KeimaError("promote.player is given each model in turn. Write alphago,sims=100, say.")
    if (stage := promoted_stage(recipe).name) in PAPER_STAGES:
        spec = parse_player(own, models=resolve(f"{SHIPPED}/9x9/{stage}"))
        if not spec.folder_of(stage):
            raise KeimaError(f"{own} does not play with {stage}. Name another promote.player.")
    for text in filter(None, [own, first]):
        spec = parse_player(text)
        is_timed = spec.settings.sims is None and spec.kind not in ("gnugo", "random")
        if is_timed or spec.settings.seconds:
            raise KeimaError(f"promote cannot use {text}. Name a player with a fixed `sims=`.")


def add_models(root: Path, fetched: list[Path]) -> None:
    """Copy models from MLflow into the workspace, and have DVC track them with its other files."""
    for model in fetched:
        with atomic_write(root / FETCHED / model.name) as draft:
            shutil.copytree(model, draft)
        dvc.add(root, f"{FETCHED}/{model.name}")


def _fetch(target: Path, scratch: Path) -> Path:
    if (pin := Path(f"{target}.dvc")).exists():
        raise KeimaError(f"{target} is missing. Run `dvc pull`, or delete {pin} to ask MLflow.")
    if not (model := scratch / target.name).exists():
        stored = resolve(unquote(target.name), ONE_NETWORK)
        model.mkdir()
        for name in (DESCRIPTION, WEIGHTS, SEARCH):
            if (stored.folder / name).exists():
                shutil.copyfile(stored.folder / name, model / name)
    return model


def _check(model: Path, recipe: Recipe, kind: str) -> None:
    size = recipe.ingest.size
    if recipe.graph == "zero":
        size = recipe.zero.size if recipe.zero.game == "go" else None
    description, _ = read_model(model, kind, size)
    if kind == "zero" and recipe.graph != "zero" and not description.fits_any_board:
        raise KeimaError(f"{model} is for one board and komi. Name a policy-value network.")
