"""The base class of all settings, which are of three kinds.

A *result* setting changes what a stage makes. An *extent* setting says how far a stage goes, so
earlier work can be continued. A *resource* setting says what it runs on, and reruns nothing.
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
PluginSettings = dict[str, JsonValue]


class Settings(BaseModel):
    """A frozen group of settings. Defaults are the paper's values unless stated otherwise."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    def extent(self) -> set[str]:
        """The names of the extent settings."""
        return set()


Kind = TypeVar("Kind", bound=Settings)


def checked(kind: type[Kind], content: Mapping[str, Any]) -> Kind:
    """Validate settings, and raise the first error as one line."""
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = fault["msg"][0].lower() + fault["msg"][1:]
        raise KeimaError(f"{fault['loc'][0]} cannot be {fault['input']!r}: {cause}.") from None


class Resources(Settings):
    device: Literal["auto", "cpu", "cuda", "mps"] = "auto"
    """`auto` takes a GPU if there is one."""
    devices: PositiveInt | Literal["auto"] = 1
    """GPUs, or CPU processes, that train a network. `auto` is 1 GPU, or up to 4 processes."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """`auto` takes bf16 on a GPU that has it, and on a CPU with AMX. Games use int16 if faster."""
    cores: PositiveInt | None = None
    """Threads for training, and processes for reading and playing games. null takes every core."""
    loader_workers: NonNegativeInt = 0
    """Processes that encode each trainer's batches, or threads that play RL's games. For a GPU."""
    compile: bool = False
    """Train SL and value through torch.compile. It is for a GPU, and needs a C compiler."""
    checkpoint_seconds: PositiveFloat = 120
    """The most training that a kill can lose."""

    def chosen_precision(self) -> str:
        """KEIMA_PRECISION stands in for `auto`, so that one machine can behave like another."""
        if self.precision == "auto" and (forced := os.environ.get("KEIMA_PRECISION")):
            return checked(Resources, {"precision": forced}).precision
        return self.precision

    def core_count(self) -> int:
        if self.cores:
            return self.cores
        if hasattr(os, "sched_getaffinity"):
            return len(os.sched_getaffinity(0))
        return os.cpu_count() or 1
