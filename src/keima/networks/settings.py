"""The settings that describe a network's architecture."""

from typing import Annotated, Literal, Self

from pydantic import Field

from keima.base.settings import Count, PluginSettings, Settings

ValueHead = Literal["dense", "pooled", "territory"]
ZeroValueHead = Literal["dense", "pooled", "territory", "score"]
PolicyHead = Literal["dense", "convolutional", "pointwise"]
TRUNK_NAMES, ENCODER_NAMES = ("plain", "residual"), ("features", "history")


class Architecture(Settings):
    trunk: str = "plain"
    """The network's body: `plain` (the paper's stack of convolutions), `residual` or a plug-in."""
    trunk_settings: PluginSettings = {}
    """The keyword arguments for the trunk, if `trunk` names a plug-in (your own code)."""
    depth: Count = 12
    """The number of convolutions (plain trunk) or two-convolution blocks (residual). Paper: 12."""
    width: Count = 192
    """The number of filters in each convolution. Paper: 192."""
    batch_norm: bool = True
    """Whether a residual trunk uses batch norm. A CPU trains faster without it."""
    global_pooling: bool = False
    """Whether every third residual block also pools features over the whole board. Paper: false."""
    planes: Annotated[int, Field(ge=1, le=49)] = 48
    """The network reads only the first this many of AlphaGo's 49 input planes. Paper: 48."""


class PolicyArchitecture(Architecture):
    encoder: str = "features"
    """The input encoder: `features` (the paper's planes), or a plug-in, which ignores `planes`."""
    encoder_settings: PluginSettings = {}
    """The keyword arguments for the encoder, if `encoder` names a plug-in (your own code)."""


class AnyPlanesArchitecture(Architecture):
    """An architecture with any number of input planes, for plug-ins and games other than Go."""

    planes: Count = 119


class ZeroArchitecture(Settings):
    trunk: str = "residual"
    """The network's body: `residual`, `plain` (convolutions only) or a plug-in. Paper: residual."""
    trunk_settings: PluginSettings = {}
    """The keyword arguments for the trunk, if `trunk` names a plug-in (your own code)."""
    separate_trunks: bool = False
    """Whether the policy and the value each have a trunk, as in the 2016 paper. Paper: false."""
    depth: Count = 19
    """The number of two-convolution blocks (residual trunk) or convolutions (plain). Paper: 19."""
    width: Count = 256
    """The number of filters in each convolution. Paper: 256."""
    batch_norm: bool = True
    """Whether a residual trunk and the heads use batch norm, which slows a CPU. Paper: true."""
    global_pooling: bool = False
    """Whether every third residual block also pools features over the whole board. Paper: false."""
    policy_head: PolicyHead = "dense"
    """The policy head. `pointwise` learns fastest. Paper: dense; chess and shogi: convolutional."""
    value_head: ZeroValueHead = "dense"
    """The value head. `pooled` overfits less; `territory` and `score` (any komi) add ownership."""
    encoder: str = "history"
    """The input planes: `history` (the paper's) or, for Go, `features` (AlphaGo's) or a plug-in."""
    encoder_settings: PluginSettings = {}
    """The keyword arguments for the encoder, if `encoder` names a plug-in (your own code)."""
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
