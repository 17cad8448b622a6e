"""A model's files, `model.safetensors` and `model.json`. Loading a model never unpickles data."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic import Field
from safetensors import SafetensorError

from keima.base.errors import KeimaError
from keima.base.files import read_manifest, write_json
from keima.base.settings import PluginSettings, Settings
from keima.networks.settings import (
    AnyPlanesArchitecture,
    Architecture,
    PolicyHead,
    ZeroValueHead,
)

FORMAT = 1
DESCRIPTION = "model.json"
WEIGHTS = "model.safetensors"
METRICS = "metrics.json"
MLFLOW_SCHEMES = ("models:/", "runs:/")


class Description(Settings):
    """The contents of `model.json`: a model's kind, shape and origin."""

    format: int = FORMAT
    kind: Literal["policy", "value", "rollout", "zero"]
    game: str = "go"
    size: Annotated[int, Field(ge=1, le=19)]
    komi: float | None = None
    """The komi of the training games, for a model that was trained on their outcomes."""
    architecture: Architecture | AnyPlanesArchitecture | None = None
    head: ZeroValueHead | None = None
    policy_head: PolicyHead | None = None
    separate_trunks: bool = False
    encoder: str | None = None
    """The input encoder's name. None means `history` if `kind` is "zero", and else `features`."""
    encoder_settings: PluginSettings = {}
    data: str = ""
    """A digest of the data that the model was trained on."""
    start: str | None = None
    """A hash of the earlier model whose weights this model's training started from, if any."""
    is_distilled: bool = False
    """Whether this model learnt from a teacher model, or was trained from a model that did."""

    def __hash__(self) -> int:
        return hash(self.model_dump_json())

    @property
    def learns_ownership(self) -> bool:
        return self.head in ("territory", "score")

    @property
    def outputs(self) -> list[str]:
        """The names of the outputs that the model predicts."""
        is_predicted = {
            "move": self.kind != "value",
            "policy": self.kind != "value",
            "value": self.kind in ("value", "zero"),
            "score": self.head == "score",
            "ownership": self.kind == "zero" and self.learns_ownership,
        }
        return [name for name, found in is_predicted.items() if found]

    @property
    def fits_any_board(self) -> bool:
        """Whether the model is fully convolutional and accepts any board, komi and handicap."""
        return (self.head, self.policy_head) == ("score", "pointwise")

    @property
    def knows_only_even_games(self) -> bool:
        """Whether the model's value is valid only for Go at its training komi, with no handicap."""
        return self.game == "go" and "value" in self.outputs and not self.fits_any_board


def write_model(
    folder: Path, description: Description, weights: Mapping[str, NDArray[Any]]
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    arrays = {name: np.asarray(array, order="C") for name, array in weights.items()}
    (folder / WEIGHTS).write_bytes(safetensors.numpy.save(arrays))
    write_json(folder / DESCRIPTION, description.model_dump(mode="json"))


def describe(folder: Path) -> Description:
    if not folder.exists():
        raise KeimaError(f"{folder} does not exist. Name a model folder, such as out/sl-policy.")
    with refuse_damaged(folder):
        return Description(**read_manifest(folder / DESCRIPTION, "model", FORMAT))


def check_model(folder: Path, kind: str, size: int | None) -> Description:
    """Return the description of the model in `folder`. Raise KeimaError if it is not of `kind`.

    If a Go board's `size` is given, a model that cannot play on that board raises the error too.
    """
    description = describe(folder)
    if description.kind != kind:
        raise KeimaError(f"{folder} holds a {description.kind} model. Name a {kind} model.")
    if size and description.game != "go":
        raise KeimaError(f"{folder} is a model for {description.game}. Name one for Go.")
    if size not in (None, description.size) and not description.fits_any_board:
        own = description.size
        raise KeimaError(
            f"{folder} is a model for {own}x{own}, but the games are {size}x{size}. "
            "Use a model and games of one size."
        )
    return description


def read_model(
    folder: Path, kind: str, size: int | None
) -> tuple[Description, dict[str, NDArray[Any]]]:
    """Read a model's description and its weights by name.

    Raise KeimaError if the model is damaged, is not of this `kind`, or does not suit board `size`.
    """
    description = check_model(folder, kind, size)
    with refuse_damaged(folder):
        weights = safetensors.numpy.load_file(folder / WEIGHTS)
        if not all(np.isfinite(array).all() for array in weights.values()):
            raise ValueError("a weight is not finite")
        return description, weights


@contextmanager
def refuse_damaged(folder: Path) -> Iterator[None]:
    """Turn an error that occurs while loading a model into a `KeimaError` that names the folder."""
    try:
        yield
    except (SafetensorError, OSError, ValueError, TypeError, KeyError, RuntimeError) as fault:
        raise KeimaError(f"The model in {folder} is damaged. Restore or retrain it.") from fault
