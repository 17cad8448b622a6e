"""Finding the encoder that makes a model's input planes."""

from typing import Any

from keima.base.errors import KeimaError
from keima.base.plugins import load_plugin
from keima.base.settings import PluginSettings
from keima.games import find_game
from keima.games.spec import Encoder
from keima.networks.model_files import Description
from keima.networks.settings import ENCODER_NAMES


def plugin_encoder(name: str, settings: PluginSettings) -> Encoder[Any] | None:
    """Create the user's own input encoder (a plug-in) called `name`, with these settings.

    Return None if `name` is one of the built-in encoders, "features" or "history".
    """
    return None if name in ENCODER_NAMES else load_plugin(name, settings)()


def encoder_name(description: Description) -> str:
    return description.encoder or ("history" if description.kind == "zero" else "features")


def encoder_of(description: Description) -> Encoder[Any]:
    assert description.architecture
    name = encoder_name(description)
    plugin = plugin_encoder(name, description.encoder_settings)
    planes = description.architecture.planes
    encoder = plugin or find_game(description.game).encoder(name, planes)
    if encoder.planes != planes:
        raise KeimaError(
            f"The network reads {planes} planes, and its encoder {name} makes {encoder.planes}. "
            "Restore the model's own encoder."
        )
    return encoder
