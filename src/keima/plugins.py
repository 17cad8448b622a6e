"""The types that a plug-in is written against."""

from keima.games.spec import Encoder
from keima.networks.settings import Architecture

__all__ = ["Architecture", "Encoder"]
