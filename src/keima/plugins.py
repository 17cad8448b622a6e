"""The types that the author of a plug-in needs to import."""

from keima.games.spec import Encoder
from keima.networks.settings import Architecture

__all__ = ["Architecture", "Encoder"]
