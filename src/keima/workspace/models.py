"""The models from outside a run that its stages read: starting models, and RL's baseline."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from keima.base.errors import KeimaError
from keima.base.files import atomic_write
from keima.config.recipe import Recipe
from keima.networks.model_files import DESCRIPTION, WEIGHTS, describe
from keima.stages.table import DATA, FETCHED, OUT, PRETRAINED, WORK, stage_table

_PACKAGE = Path(__file__).resolve().parents[1]


def outside_models(recipe: Recipe) -> list[str]:
    """Their folders, as the graph names them."""
    folders = {folder for stage in stage_table(recipe) for folder in stage.folders.values()}
    return sorted(folders - {DATA})


def locate(root: Path, folder: str) -> Path:
    """It also finds a pretrained model before the workspace links to the package."""
    if folder.startswith(f"{PRETRAINED}/"):
        return _PACKAGE / "pretrained" / Path(folder).relative_to(PRETRAINED)
    return (root / folder).resolve()


@contextmanager
def fetched_models(root: Path, recipe: Recipe) -> Iterator[list[Path]]:
    """Check them all, and give those that came from MLflow. The workspace is not touched.

    An MLflow model is fetched once, so an alias that moves later does not change the run.
    """
    with tempfile.TemporaryDirectory() as scratch:
        for folder in outside_models(recipe):
            model = locate(root, folder)
            if any(model.is_relative_to(root.resolve() / own) for own in (OUT, WORK)):
                raise KeimaError(
                    f"{folder} belongs to this run, which would replace it. "
                    "Copy it to another folder, and name the copy."
                )
            if folder.startswith(f"{FETCHED}/") and not model.exists():
                from keima.tracking.client import fetch_model  # MLflow is slow to import

                fetch_model(unquote(model.name), model := Path(scratch, model.name))
            if not model.is_dir():
                raise KeimaError(
                    f"There is no folder {model}. Name a model's folder: an absolute path, "
                    "or one from the workspace."
                )
            describe(model)
        yield list(Path(scratch).iterdir())


def add_models(root: Path, fetched: list[Path]) -> None:
    for model in fetched:
        with atomic_write(root / FETCHED / model.name) as draft:
            draft.mkdir()
            for name in (DESCRIPTION, WEIGHTS):
                shutil.copyfile(model / name, draft / name)
        (root / FETCHED / ".gitignore").write_text("*\n", encoding="utf-8")
