"""The shape of a network."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt

from keima.base.settings import PluginSettings, Settings

ValueHead = Literal["dense", "pooled", "territory"]
ZeroValueHead = Literal["dense", "pooled", "territory", "score"]
PolicyHead = Literal["dense", "convolutional", "pointwise"]
TRUNK_NAMES, ENCODER_NAMES = ("plain", "residual"), ("features", "history")


class Architecture(Settings):
    trunk: str = "plain"
    """`plain` is the paper's stack of convolutions; `residual` has skips. Or a plug-in."""
    trunk_settings: PluginSettings = {}
    """Those of a plug-in."""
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


class PolicyArchitecture(Architecture):
    encoder: str = "features"
    """The paper's feature planes. Or a plug-in, whose planes then replace `planes`."""
    encoder_settings: PluginSettings = {}
    """Those of a plug-in."""


class AnyPlanesArchitecture(Architecture):
    """For plug-ins, and games other than Go."""

    planes: PositiveInt = 119


class ZeroArchitecture(Settings):
    trunk: str = "residual"
    """Or `plain`, a stack of convolutions, or a plug-in. Paper: residual."""
    trunk_settings: PluginSettings = {}
    """Those of a plug-in."""
    separate_trunks: bool = False
    """The policy and the value each get a trunk, as in the 2016 paper. Paper: false."""
    depth: PositiveInt = 19
    """Residual blocks of two convolutions, or the convolutions of a plain trunk. Paper: 19."""
    width: PositiveInt = 256
    """Filters in each convolution. Paper: 256."""
    batch_norm: bool = True
    """In a residual trunk and the heads. Without it, a CPU trains faster. Paper: true."""
    global_pooling: bool = False
    """Every third block also sees the whole board's mean and maximum. Paper: false."""
    policy_head: PolicyHead = "dense"
    """`pointwise` learns the fastest. Paper: dense; for chess and shogi, convolutional."""
    value_head: ZeroValueHead = "dense"
    """`pooled` overfits less. `territory` learns ownership; `score` any komi too. Paper: dense."""
    encoder: str = "history"
    """Only Go has others: `features`, the 2016 paper's 48 planes, or a plug-in. Paper: history."""
    encoder_settings: PluginSettings = {}
    """Those of a plug-in."""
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
