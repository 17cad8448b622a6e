"""Where a player's models are, trained or pretrained, and the search constants that suit them."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.go import MAX_SIZE
from keima.networks.model_files import DESCRIPTION, describe

SHIPPED = "shipped"
SIZES = (9, 19)
_FOLDER = Path(__file__).parents[1] / "pretrained"
SHIPPED_ZERO = _FOLDER / "zero-9x9"
SHIPPED_POLICY_VALUE = _FOLDER / "policy-value"
REPLACED = ("e92da93fa18533fe", "782401d2ef088b5c", "bd1829753bdcef86")
"""The digests of earlier releases' pretrained networks, which stored matches name."""


def shipped_models(size: int) -> Path:
    """Laid out like a workspace's `out`. For another board, those of the nearest one."""
    nearest = SIZES[0 if size < 13 else -1]
    return _FOLDER / f"{nearest}x{nearest}"


def shipped_model(name: str) -> Path:
    """By its folder in the package. With no name, the policy-value network."""
    models = {
        f.parent.relative_to(_FOLDER).as_posix(): f.parent for f in _FOLDER.rglob(DESCRIPTION)
    }
    if name and name not in models:
        known = ", ".join(f"{SHIPPED}/{each}" for each in sorted(models))
        raise KeimaError(f"There is no pretrained model {name!r}. Name one of {known}.")
    return models.get(name, SHIPPED_POLICY_VALUE)


def find_models(folder: str | None, size: int | None) -> Path:
    """With no folder named: the current one's models if they suit the board, or pretrained ones."""
    if folder and folder != SHIPPED:
        if out := local_models(root := Path(folder).expanduser()):
            return out
        raise KeimaError(
            f"{root} holds no trained models. Name a finished workspace with from=DIR."
        )
    if not folder and (out := local_models()):
        if size in (None, own := size_of(out)):
            return out
        note(f"This folder's models are for {own}x{own}, so the pretrained ones play.")
    elif not folder and not size and Path("params.yaml").exists():
        lack = "trains only the player `zero`" if _zero_blocks(Path()) else "has no such models yet"
        note(f"This workspace {lack}, so the pretrained models play.")
    return shipped_models(size or MAX_SIZE)


def find_policy_value(folder: str | None, size: int | None) -> Path | None:
    """A network for any board: the folder itself, its workspace's, or the pretrained one.

    None if the paper's networks are to play: those of a workspace that has no such network.
    """
    if folder == SHIPPED:
        return SHIPPED_POLICY_VALUE
    root = Path(folder or "").expanduser().absolute()
    workspace = root.parent if root.name == "out" else root
    stages = _section(workspace / "dvc.yaml", "stages")
    if not is_one_model(root) and (not stages or "policy-value" in stages):  # and no leftover
        root = workspace / "out/policy-value"
    if is_one_model(root) and describe(root).fits_any_board:
        return root
    is_pretrained = not folder and find_models(None, size).parent == _FOLDER
    return SHIPPED_POLICY_VALUE if is_pretrained else None


def is_one_model(folder: Path) -> bool:
    return (folder / DESCRIPTION).exists()


def local_models(root: Path = Path()) -> Path | None:
    found = (out.absolute() for out in (root / "out", root) if (out / "rollout-policy").is_dir())
    return next(found, None)


def find_zero(folder: str | None) -> Path:
    """A model's own folder, or the best network of a workspace's latest generations.

    With no folder named: the current one's, or the pretrained one.
    """
    if folder == SHIPPED:
        return SHIPPED_ZERO
    root = Path(folder or "").expanduser().absolute()
    if is_one_model(root):
        return root
    blocks = _zero_blocks(root)
    if finished := [root / "out" / name for name in blocks if (root / "out" / name).is_dir()]:
        return finished[-1]
    if folder:
        raise KeimaError(f"{root} holds no zero network. Name a workspace with one: from=DIR.")
    if blocks:
        note("This workspace has no zero network yet, so the pretrained one plays.")
    return SHIPPED_ZERO


def size_of(out: Path) -> int:
    return describe(out if is_one_model(out) else out / "rollout-policy").size


def recipes_search(out: Path) -> dict[str, Any]:
    """The constants that suit the models are those that their own tournament used."""
    files = [out / "params.yaml", out / "tournament/search.yaml"]
    files.insert(0 if out.name == "out" else 2, out.parent / "params.yaml")
    found = next(filter(None, (_section(file, "search") for file in files)), {})
    if not found:
        note(f"warning: {out} has no search settings, so the paper's are used.", style="yellow")
    return found


def zero_search(model: Path) -> dict[str, Any]:
    """The `zero.search` of a pretrained model, of the workspace that holds one, or of its block."""
    files = [model / "params.yaml"]
    files += [each.parent / "params.yaml" for each in model.parents[:3] if each.name == "out"]
    files += [each / "search.yaml" for each in (model, *model.parents[:2])]
    for zero in (_section(file, "zero") for file in files):
        if isinstance(zero.get("search"), dict):
            return dict(zero["search"])
    if any(each.name == "out" for each in model.parents[:3]):
        note(f"warning: {model} has no search settings, so the defaults are used.", style="yellow")
    return {}


def _zero_blocks(root: Path) -> list[str]:
    """By the graph, since `out` may also hold blocks that are left from other settings."""
    names = _section(root / "dvc.yaml", "stages")
    found = names or [each.name for each in (root / "out").glob("zero-*")]
    blocks = [name for name in found if re.fullmatch(r"zero-(start|\d+-\d+)", name)]
    return sorted(blocks, key=lambda name: int(name.rpartition("-")[2].replace("start", "0")))


def _section(file: Path, key: str) -> dict[str, Any]:
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError, ValueError):
        return {
            str(name): value for name, value in dict(yaml.safe_load(file.read_bytes())[key]).items()
        }
    return {}
