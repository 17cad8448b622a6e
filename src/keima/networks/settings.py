"""The shape of a network."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt

from keima.base.settings import Settings

ValueHead = Literal["dense", "pooled"]


class Architecture(Settings):
    trunk: Literal["plain", "residual"] = "plain"
    """`plain` is the paper's stack of convolutions; `residual` has skips and batch norm."""
    depth: PositiveInt = 12
    """Convolutions in a plain trunk, or blocks of two in a residual one. Paper: 12."""
    width: PositiveInt = 192
    """Filters in each convolution. Paper: 192."""
    planes: Annotated[int, Field(ge=1, le=49)] = 48
    """The network reads the first so many feature planes. Paper: 48."""
