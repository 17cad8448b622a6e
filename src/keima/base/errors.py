"""The one error that users are shown."""


class KeimaError(Exception):
    """A mistake in the input. The message is one line that names the cause and the remedy."""
