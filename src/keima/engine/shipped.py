"""The models that come with the package. Each folder's README.md says how they were made."""

from pathlib import Path

SIZES = (9, 19)
_FOLDER = Path(__file__).with_name("models")
SHIPPED_ZERO = _FOLDER / "zero-9x9"


def shipped_models(size: int) -> Path:
    """Laid out like a workspace's `out`. For another board, those of the nearest one."""
    nearest = SIZES[0 if size < 13 else -1]
    return _FOLDER / f"{nearest}x{nearest}"
