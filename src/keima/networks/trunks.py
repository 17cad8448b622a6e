"""Network trunks, which map [batch, planes, size, size] to [batch, width, size, size].

A trunk must define its input convolution before any other, because `ValueNetwork.copy_trunk` adds
an input plane to the first convolution in the trunk's `state_dict()`.
"""

from collections.abc import Callable, Iterator
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from keima.base.plugins import load_plugin
from keima.networks.convolution import Convolution, finish
from keima.networks.grouped_trunk import run_in_groups
from keima.networks.settings import Architecture


def plain(architecture: Architecture) -> nn.Module:
    layers: list[nn.Module] = []
    for index in range(architecture.depth):
        convolution = (
            Convolution(architecture.width, architecture.width)
            if index
            else nn.Conv2d(architecture.planes, architecture.width, 5, padding="same")
        )
        # With torch's default initialisation, activations vanish over twelve layers.
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
        layers += [convolution, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


def residual(architecture: Architecture) -> nn.Module:
    pools = [architecture.global_pooling and n % 3 == 1 for n in range(architecture.depth)]
    width, norm = architecture.width, architecture.batch_norm
    blocks = [(PoolingBlock if pool else ResidualBlock)(width, norm) for pool in pools]
    stem = NormedConvolution(architecture.planes, width, norm)
    return (nn.Sequential if norm else _TrunkWithoutNorm)(stem, nn.ReLU(inplace=True), *blocks)


def make_trunk(architecture: Architecture) -> nn.Module:
    make: Callable[[Architecture], nn.Module]
    own = {"plain": plain, "residual": residual}
    make = own.get(architecture.trunk) or load_plugin(
        architecture.trunk, architecture.trunk_settings
    )
    return make(architecture)


def start_as_identity(trunk: nn.Module) -> None:
    """Zero each residual block's last convolution, as Fixup does (Zhang et al., 2019).

    This keeps the first training steps of a deep trunk stable without batch norm.
    """
    for block in trunk.modules():
        if isinstance(block, ResidualBlock):
            for weights in block.second[0].parameters():
                nn.init.zeros_(weights)


def train_in_16_bits(network: nn.Module) -> None:
    """Let a network's trunks train on a CPU with 16-bit factors in their products, which is faster.

    The weights, the features and all sums stay in 32 bits. Only a residual trunk without batch norm
    is affected.
    """
    for trunk in network.modules():
        if isinstance(trunk, _TrunkWithoutNorm):
            trunk.quantises = True


def first_convolutions(trunk: nn.Module, planes: Tensor) -> Iterator[tuple[int, nn.Conv2d, Tensor]]:
    """Run a trunk on `planes`, and yield a tuple for each residual block on the way.

    The tuple has the block's index among the trunk's layers, its first convolution, and its input.
    """
    features = planes
    for place, layer in enumerate(trunk.children()):
        if isinstance(layer, ResidualBlock):
            yield place, cast(nn.Conv2d, layer.first[0]), features
        features = layer(features)


@torch.no_grad()
def dead_units(trunk: nn.Module, planes: Tensor, activity: float = 0) -> dict[int, Tensor]:
    """Find the channels inside each residual block whose ReLU is zero everywhere on these `planes`.

    The result maps a block's index in the trunk to a mask over the channels of its first
    convolution. The trunk must have no batch norm. A dead channel gets no gradient, so it costs
    time and never learns again. Channels that are active at no more than the share `activity` of
    the points count as dead too.
    """
    return {
        place: (first(features) > 0).float().mean((0, 2, 3)) <= activity
        for place, first, features in first_convolutions(trunk, planes)
    }


class _TrunkWithoutNorm(nn.Sequential):
    """A residual trunk without batch norm.

    The positions of a batch are then independent, so a CPU can train on a few at a time.
    """

    quantises = False

    def forward(self, planes: Tensor) -> Tensor:
        stem = cast(Convolution, self.get_submodule("0.0"))
        is_training = torch.is_grad_enabled() and stem.weight.requires_grad
        is_plain = not (planes.requires_grad or torch.compiler.is_compiling())
        if is_training and is_plain and stem.suits_the_core(planes):
            return run_in_groups(planes, dict(self.named_parameters()), self.quantises)
        return cast(Tensor, super().forward(planes))  # type: ignore[no-untyped-call]


class NormedConvolution(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, norm: bool = True) -> None:
        norms = [nn.BatchNorm2d(outputs)] if norm else []
        super().__init__(Convolution(inputs, outputs, bias=not norm), *norms)

    def forward(self, features: Tensor, skip: Tensor | None = None, relu: bool = False) -> Tensor:
        if len(self) == 1:
            return cast(Tensor, self[0](features, skip, relu))
        return finish(super().forward(features), skip, relu)  # type: ignore[no-untyped-call]

    def fuse(self) -> None:
        """Fold the batch norm into the convolution, for inference."""
        if len(self) == 1:
            return
        convolution, norm = self
        assert isinstance(convolution, nn.Conv2d)
        assert isinstance(norm, nn.BatchNorm2d)
        self[0] = fuse_conv_bn_eval(convolution, norm)
        del self[1]


class ResidualBlock(nn.Module):
    def __init__(self, width: int, norm: bool) -> None:
        super().__init__()
        self.first = NormedConvolution(width, width, norm)
        self.second = NormedConvolution(width, width, norm)

    def forward(self, features: Tensor) -> Tensor:
        return cast(Tensor, self.second(self.first(features, relu=True), features, relu=True))


class PoolingBlock(ResidualBlock):
    """A residual block with global pooling, as in KataGo (Wu, 2019).

    The mean and the maximum of each channel over the board give a bias for every channel.
    """

    def __init__(self, width: int, norm: bool) -> None:
        super().__init__(width, norm)
        self.shift = nn.Linear(2 * width, width, bias=False)
        nn.init.zeros_(self.shift.weight)

    def forward(self, features: Tensor) -> Tensor:
        inner = self.first(features, relu=True)
        # amax's gradient takes more passes over memory, which a GPU can afford.
        if inner.is_cpu and not torch.compiler.is_exporting():
            highest = nn.functional.max_pool2d(inner, inner.shape[2:]).flatten(1)
        else:
            highest = inner.amax((2, 3))
        shift = self.shift(torch.cat([inner.mean((2, 3)), highest / 4], 1))
        return cast(Tensor, self.second(inner, features + shift[:, :, None, None], relu=True))
