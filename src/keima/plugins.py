"""The types needed to write a plug-in, such as a network trunk or input encoder of one's own."""

from keima.games.spec import Encoder
from keima.networks.settings import Architecture

__all__ = ["Architecture", "Encoder"]
