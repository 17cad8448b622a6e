"""The base class of all settings, and the resource settings.

There are three kinds of setting. A *result* setting changes what a stage produces. An *extent*
setting says how far a stage goes, so earlier work can be continued when it changes. A *resource*
setting says what a stage runs on, and changing it reruns nothing.
"""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    JsonValue,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
)

from keima.base.errors import KeimaError

Share = Annotated[float, Field(ge=0, le=1)]
BoardSize = Annotated[int, Field(ge=5, le=19)]
Precision = Literal["auto", "fp32", "bf16"]
MODEL_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
ModelName = Annotated[str, Field(pattern=MODEL_NAME)]
PluginSettings = dict[str, JsonValue]


class Settings(BaseModel):
    """A frozen group of settings. Defaults are the paper's values unless stated otherwise."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    def extent(self) -> set[str]:
        """Return the names of the extent settings, which say how far a stage goes."""
        return set()


Kind = TypeVar("Kind", bound=Settings)


def checked(kind: type[Kind], content: Mapping[str, Any]) -> Kind:
    """Validate `content` as settings of this class. Raise the first error as a KeimaError."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"][0].lower() + fault["msg"][1:]
        raise KeimaError(f"{fault['loc'][0]} cannot be {fault['input']!r}: {cause}.") from None


class Resources(Settings):
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """The kind of device that networks run on. `auto` uses a GPU if there is one."""
    devices: PositiveInt | Literal["auto"] = 1
    """How many GPUs or CPU processes train a network. `auto` is 1 GPU or up to 4 processes."""
    precision: Precision = "auto"
    """`auto` uses bf16 on a GPU that has it or a CPU with AMX, and plays in int16 if faster."""
    cores: PositiveInt | None = None
    """How many threads train, and how many processes read and play games. null uses every core."""
    loader_workers: NonNegativeInt = 0
    """How many processes encode each trainer's batches, or threads play RL games, for a GPU."""
    compile: bool = False
    """Whether SL and value training use torch.compile. It is for a GPU, and needs a C compiler."""
    checkpoint_seconds: PositiveFloat = 120
    """The seconds between checkpoints, which is the most training that a killed run can lose."""

    def chosen_precision(self) -> Precision:
        """Return the precision, with `auto` replaced by KEIMA_PRECISION if that variable is set.

        The variable lets one machine behave like another.
        """
        if self.precision == "auto" and (forced := os.environ.get("KEIMA_PRECISION")):
            return checked(Resources, {"precision": forced}).precision
        return self.precision

    def core_count(self) -> int:
        """Return `cores`, or else the number that this process's affinity and cgroup allow."""
        from joblib import cpu_count  # joblib imports NumPy, which `--help` does not need

        return self.cores or int(cpu_count())
