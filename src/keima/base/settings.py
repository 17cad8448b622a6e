"""The base class of all settings, and the settings that choose the hardware to run on.

There are three kinds of setting. A *result* setting, such as a learning rate, changes what a
pipeline stage produces. An *extent* setting, such as a number of games, says only how much work a
stage does, so earlier work can be continued when it changes. A *resource* setting, such as the
number of cores, says what a stage runs on, and changing it reruns nothing.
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
    ValidationError,
)

from keima.base.errors import KeimaError

Share = Annotated[float, Field(ge=0, le=1)]
# These upper limits refuse a slip of the keyboard, which would overflow or never end.
Count = Annotated[int, Field(ge=1, le=10**6)]
Total = Annotated[int, Field(ge=1, le=10**12)]
LearningRate = Annotated[float, Field(gt=0, le=1e38)]
BoardSize = Annotated[int, Field(ge=5, le=19)]
Precision = Literal["auto", "fp32", "bf16"]
MODEL_NAME = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,99}$"
ModelName = Annotated[str, Field(pattern=MODEL_NAME)]
PluginSettings = dict[str, JsonValue]


class Settings(BaseModel):
    """A frozen group of settings.

    Defaults are the values of the AlphaGo papers, unless stated otherwise.
    """

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    def extent(self) -> set[str]:
        """Return the names of the settings that say only how much work a pipeline stage does.

        An example is a number of games. When one changes, the stage can reuse its earlier work.
        """
        return set()


Kind = TypeVar("Kind", bound=Settings)


def checked(kind: type[Kind], content: Mapping[str, Any]) -> Kind:
    """Validate `content` as an instance of `kind`. Raise the first error as a KeimaError."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"][0].lower() + fault["msg"][1:]
        raise KeimaError(f"{fault['loc'][0]} cannot be {fault['input']!r}: {cause}.") from None


class Resources(Settings):
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """The kind of device that networks run on. `auto` uses a GPU if there is one."""
    devices: Count | Literal["auto"] = 1
    """How many GPUs or CPU processes train a network. `auto` is 1 GPU, or 1 to 4 CPU processes."""
    precision: Precision = "auto"
    """The number format. `auto` is bf16 if the GPU or CPU has it, or else the core's 16 bits."""
    cores: Count | None = None
    """How many CPU cores to use for training, and for reading and playing games. null uses all."""
    loader_workers: NonNegativeInt = 0
    """How many extra workers feed each GPU, by encoding training batches or playing RL games."""
    compile: bool = False
    """Whether supervised and value training use torch.compile (for GPUs; needs a C compiler)."""
    checkpoint_seconds: PositiveFloat = 120
    """The seconds between checkpoints, which is the most training that a killed run can lose."""

    def chosen_precision(self) -> Precision:
        """Return `precision`, or the environment variable KEIMA_PRECISION if `precision` is `auto`.

        The variable lets one machine compute like another. If it is not set, `auto` is returned.
        """
        if self.precision == "auto" and (forced := os.environ.get("KEIMA_PRECISION")):
            return checked(Resources, {"precision": forced}).precision
        return self.precision

    def core_count(self) -> int:
        """Return `cores` if it is set, or else the number of CPU cores that this process may use.

        That number respects the process's CPU affinity and its container's limit.
        """
        from joblib import cpu_count  # joblib imports NumPy, which `--help` does not need

        return self.cores or int(cpu_count())
