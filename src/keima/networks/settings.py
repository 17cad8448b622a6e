"""The shape of a network."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt

from keima.base.settings import Settings

ValueHead = Literal["dense", "pooled", "territory"]
ZeroValueHead = Literal["dense", "pooled", "territory", "score"]
EncoderName = Literal["features", "history"]
PolicyHead = Literal["dense", "convolutional", "pointwise"]


class Architecture(Settings):
    trunk: Literal["plain", "residual"] = "plain"
    """`plain` is the paper's stack of convolutions; `residual` has skips."""
    depth: PositiveInt = 12
    """Convolutions in a plain trunk, or blocks of two in a residual one. Paper: 12."""
    width: PositiveInt = 192
    """Filters in each convolution. Paper: 192."""
    batch_norm: bool = True
    """In a residual trunk. Without it, a CPU trains on more positions in the same time."""
    global_pooling: bool = False
    """Every third residual block also sees the whole board's mean and maximum. Paper: false."""
    planes: Annotated[int, Field(ge=1, le=49)] = 48
    """The network reads the first so many feature planes. Paper: 48."""


class AnyPlanesArchitecture(Architecture):
    """For games other than Go."""

    planes: PositiveInt = 119


class ZeroArchitecture(Settings):
    depth: PositiveInt = 19
    """Residual blocks of two convolutions. Paper: 19, or 39."""
    width: PositiveInt = 256
    """Filters in each convolution. Paper: 256."""
    batch_norm: bool = True
    """Without it, a CPU trains on more positions in the same time. Paper: true."""
    global_pooling: bool = False
    """Every third block also sees the whole board's mean and maximum. Paper: false."""
    policy_head: PolicyHead = "dense"
    """`pointwise` learns the fastest. Paper: dense; for chess and shogi, convolutional."""
    value_head: ZeroValueHead = "dense"
    """`pooled` overfits less. `territory` learns ownership; `score` any komi too. Paper: dense."""
    encoder: EncoderName = "history"
    """`features` gives a Go network the 48 input planes of the 2016 paper. Paper: history."""
    history: Annotated[int, Field(ge=1, le=8)] = 8
    """The latest positions that a network of chess or shogi sees. AlphaZero: 8."""

    @classmethod
    def for_any_board(cls, depth: int, width: int) -> Self:
        """A batch has one board size, so batch norm's running statistics would suit no board."""
        return cls(
            depth=depth,
            width=width,
            batch_norm=False,
            global_pooling=True,
            policy_head="pointwise",
            value_head="score",
            encoder="features",
        )

    @property
    def learns_ownership(self) -> bool:
        return self.value_head in ("territory", "score")
