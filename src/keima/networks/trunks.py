"""Trunks: [batch, planes, size, size] to [batch, width, size, size].

A trunk's first convolution is the one that reads the planes.
"""

from collections.abc import Callable

from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from keima.networks.settings import Architecture


def plain(architecture: Architecture) -> nn.Module:
    layers: list[nn.Module] = []
    for index in range(architecture.depth):
        inputs, kernel = (architecture.planes, 5) if index == 0 else (architecture.width, 3)
        convolution = nn.Conv2d(inputs, architecture.width, kernel, padding="same")
        # torch's default scale fades a signal to nothing over twelve layers.
        nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
        layers += [convolution, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


def residual(architecture: Architecture) -> nn.Module:
    blocks = [ResidualBlock(architecture.width) for _ in range(architecture.depth)]
    stem = NormedConvolution(architecture.planes, architecture.width)
    return nn.Sequential(stem, nn.ReLU(inplace=True), *blocks)


TRUNKS: dict[str, Callable[[Architecture], nn.Module]] = {"plain": plain, "residual": residual}


class NormedConvolution(nn.Sequential):
    def __init__(self, inputs: int, outputs: int) -> None:
        convolution = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs))

    def fuse(self) -> None:
        """Fold the batch norm into the convolution, for inference."""
        convolution, norm = self
        assert isinstance(convolution, nn.Conv2d)
        assert isinstance(norm, nn.BatchNorm2d)
        self[0] = fuse_conv_bn_eval(convolution, norm)
        del self[1]


class ResidualBlock(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = NormedConvolution(width, width)
        self.second = NormedConvolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(self.first(features).relu_())
        return (features + change).relu_()
