"""The settings that describe a network's architecture."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveInt

from keima.base.settings import PluginSettings, Settings

ValueHead = Literal["dense", "pooled", "territory"]
ZeroValueHead = Literal["dense", "pooled", "territory", "score"]
PolicyHead = Literal["dense", "convolutional", "pointwise"]
TRUNK_NAMES, ENCODER_NAMES = ("plain", "residual"), ("features", "history")


class Architecture(Settings):
    trunk: str = "plain"
    """The trunk: `plain` (the paper's stack of convolutions), `residual` or a plug-in."""
    trunk_settings: PluginSettings = {}
    """The settings of the trunk, if it is a plug-in."""
    depth: PositiveInt = 12
    """The number of convolutions in a plain trunk, or blocks of two in a residual. Paper: 12."""
    width: PositiveInt = 192
    """The number of filters in each convolution. Paper: 192."""
    batch_norm: bool = True
    """Whether a residual trunk uses batch norm. A CPU trains faster without it."""
    global_pooling: bool = False
    """Whether every third residual block sees the board's mean and maximum. Paper: false."""
    planes: Annotated[int, Field(ge=1, le=49)] = 48
    """The number of feature planes that the network reads, from the first. Paper: 48."""


class PolicyArchitecture(Architecture):
    encoder: str = "features"
    """The input: `features` (the paper's planes), or a plug-in, which overrides `planes`."""
    encoder_settings: PluginSettings = {}
    """The settings of the encoder, if it is a plug-in."""


class AnyPlanesArchitecture(Architecture):
    """An architecture with any number of input planes, for plug-ins and games other than Go."""

    planes: PositiveInt = 119


class ZeroArchitecture(Settings):
    trunk: str = "residual"
    """The trunk: `residual`, `plain` (a stack of convolutions) or a plug-in. Paper: residual."""
    trunk_settings: PluginSettings = {}
    """The settings of the trunk, if it is a plug-in."""
    separate_trunks: bool = False
    """Whether the policy and the value each have a trunk, as in the 2016 paper. Paper: false."""
    depth: PositiveInt = 19
    """The number of two-convolution residual blocks, or of plain convolutions. Paper: 19."""
    width: PositiveInt = 256
    """The number of filters in each convolution. Paper: 256."""
    batch_norm: bool = True
    """Whether a residual trunk and the heads use batch norm, which slows a CPU. Paper: true."""
    global_pooling: bool = False
    """Whether every third residual block sees the board's mean and maximum. Paper: false."""
    policy_head: PolicyHead = "dense"
    """The policy head. `pointwise` learns fastest. Paper: dense; chess and shogi: convolutional."""
    value_head: ZeroValueHead = "dense"
    """`pooled` overfits less. `territory` learns ownership; `score` any komi too. Paper: dense."""
    encoder: str = "history"
    """The input. Go can also use `features` (2016's 48 planes) or a plug-in. Paper: history."""
    encoder_settings: PluginSettings = {}
    """The settings of the encoder, if it is a plug-in."""
    history: Annotated[int, Field(ge=1, le=8)] = 8
    """The number of recent positions that a chess or shogi network sees. AlphaZero: 8."""

    @classmethod
    def for_any_board(cls, depth: int, width: int) -> Self:
        """Return the architecture of a network that plays on every board size.

        It has no batch norm: each batch has a single board size, so the running statistics would
        mix sizes and suit none of them.
        """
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
