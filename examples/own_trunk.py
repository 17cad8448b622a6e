"""A trunk whose convolutions are dilated, so that few layers see the whole board.

keima run runs/dilated --set sl_policy.network.trunk=own_trunk:dilated
"""

from torch import nn

from keima.plugins import Architecture


def dilated(architecture: Architecture, *, dilation: int = 2) -> nn.Module:
    """[batch, planes, size, size] to [batch, width, size, size]."""
    width = architecture.width
    layers: list[nn.Module] = [nn.Conv2d(architecture.planes, width, 3, padding="same"), nn.ReLU()]
    for index in range(architecture.depth):
        step = 1 if index % 2 else dilation
        layers += [nn.Conv2d(width, width, 3, padding="same", dilation=step), nn.ReLU()]
    return nn.Sequential(*layers)
