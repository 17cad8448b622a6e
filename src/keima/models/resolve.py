"""Finding the folder of a model, and its search settings, from the name that a user gives.

Every command and setting that takes a model calls `resolve`. A name refers either to one model, or
to a collection of them: the folder of a pipeline run, its `out` subfolder, a run in MLflow, or
`shipped`, the models that come with Keima. Each kind of model in a collection is called a *part*. A
caller lists the parts that it can use, best first, and gets the first one that is there.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from keima.base.errors import KeimaError
from keima.networks.model_files import DESCRIPTION, MLFLOW_SCHEMES, Description, describe
from keima.networks.search_file import read_search

SHIPPED = "shipped"
PRETRAINED = Path(__file__).parents[1] / "pretrained"
SHIPPED_POLICY_VALUE, SHIPPED_ZERO = PRETRAINED / "policy-value", PRETRAINED / "zero-9x9"
SIZES = (9, 19)
"""The board sizes for which Keima comes with pretrained models in the style of AlphaGo (2016)."""

POLICY_VALUE, ZERO, PAPER = "policy-value", "zero", "paper"
"""The names of the three kinds of player that a pipeline run can produce.

`policy-value` is one network for any board size. `zero` is the best network so far of self-play
training. `paper` is the four models of AlphaGo (2016) together, which `PAPER_STAGES` names singly.
"""
PAPER_STAGES = ("rollout-policy", "sl-policy", "rl-policy", "value")
ONE_NETWORK = (POLICY_VALUE, ZERO)
BEST_FIRST = (*ONE_NETWORK, PAPER)

_PART_NAMES = {POLICY_VALUE: "policy-value network", ZERO: "zero network", PAPER: "trained models"}


@dataclass(frozen=True)
class StoredModel:
    """A trained model on disk, with the search settings that it plays with.

    It is either a single model, or the set of four that AlphaGo (2016) plays with: the rollout
    policy, the SL and RL policy networks, and the value network.
    """

    name: str
    """The model's name to show to the user. Passing it to `resolve` finds the same model again."""
    folder: Path
    """The model's folder. For AlphaGo's set of four models, it has a subfolder for each of them."""
    search: Mapping[str, Any]
    stage: str = ""
    """Which of AlphaGo's set of four models the user asked for, such as "rl-policy", or else ""."""

    @property
    def is_single(self) -> bool:
        return (self.folder / DESCRIPTION).exists()

    @property
    def is_pretrained(self) -> bool:
        return self.folder.is_relative_to(PRETRAINED)

    @property
    def description(self) -> Description:
        """The model's kind and shape, from its `model.json`.

        For AlphaGo's set of four models, it is the description of the rollout policy.
        """
        return describe(self.folder if self.is_single else self.folder / "rollout-policy")

    @property
    def only_size(self) -> int | None:
        """The board size that the model requires, or None if it reads any board."""
        return None if self.description.fits_any_board else self.description.size


def resolve(
    name: str | Path, parts: Sequence[str] = BEST_FIRST, size: int | None = None
) -> StoredModel:
    """Return the model that a name refers to, and download it if it is in MLflow.

    `name` is a folder, an MLflow URI, or `shipped` for the models that come with Keima. If it holds
    several models, as a pipeline run does, `parts` lists the kinds that the caller can use, such as
    "policy-value" or "zero", and the first one that is there is returned.

    The kind "paper" is the set of four models of AlphaGo (2016). If `parts` has it and `name` is
    one of the four, the whole set is returned. `size` is the board size for which to choose among
    the shipped sets.
    """
    shown, stage = str(name), ""
    if isinstance(name, str) and name.partition("/")[0] == SHIPPED:
        folder = _pretrained(name.partition("/")[2].strip("/"), parts, size or SIZES[-1])
        shown = f"{SHIPPED}/{folder.relative_to(PRETRAINED)}"
    elif shown.startswith(MLFLOW_SCHEMES):
        from keima.models.registry.downloads import download  # MLflow is slow to import

        folder = download(shown, with_its_run=PAPER in parts)
    else:
        folder = Path(name).expanduser().absolute()
        folder = folder.parent if folder.is_file() and folder.stem == "model" else folder

    if not (folder / DESCRIPTION).exists():
        root, folder = folder, find_part(folder, parts) or _refuse(shown, folder, parts)
        if not shown.startswith(MLFLOW_SCHEMES):
            shown = str(Path(shown, folder.relative_to(root)))
    elif describe(folder).kind != "zero" and PAPER in parts:
        if folder.name not in PAPER_STAGES or not find_part(folder.parent, [PAPER]):
            raise KeimaError(f"{shown} cannot play alone. Name the workspace that trained it.")
        folder, stage = folder.parent, folder.name
    return StoredModel(shown, folder, read_search(folder), stage)


def find_part(run: Path, parts: Sequence[str]) -> Path | None:
    """Return the folder of a trained model in a pipeline run, or None if it has no suitable one.

    `run` is the run's folder, or its `out` subfolder. `parts` lists the kinds of model to look for,
    such as "policy-value" or "zero", in order of preference.
    """
    out = run / "out" if (run / "out").is_dir() else run
    stages = _current_stages(out)
    blocks = [name for name in stages if re.fullmatch(r"zero-(start|\d+-\d+)", name)]
    for part in parts:
        if part == PAPER and (out / "rollout-policy").is_dir():
            return out
        if part == ZERO and blocks:
            return out / max(blocks, key=_last_generation)
        if part in stages:
            return out / part
    return None


def shipped_models(size: int) -> Path:
    """Return the folder of the pretrained AlphaGo (2016) models that best suit this board size.

    Keima comes with one set for 9x9, which is chosen below 13x13, and one for 19x19.
    """
    nearest = SIZES[0] if size < 13 else SIZES[1]
    return PRETRAINED / f"{nearest}x{nearest}"


def _pretrained(path: str, parts: Sequence[str], size: int) -> Path:
    """Return the folder of the model that comes with Keima under the name `shipped/<path>`.

    If `path` is empty, it is the policy-value network if `parts`, the kinds of model that the
    caller accepts, includes it. Otherwise it is the four models of AlphaGo (2016) for `size`.
    """
    if not path:
        return SHIPPED_POLICY_VALUE if POLICY_VALUE in parts else shipped_models(size)
    folders = {file.parent for file in PRETRAINED.rglob(DESCRIPTION)}
    folders.update(map(shipped_models, SIZES))
    if PRETRAINED / path not in folders:
        known = ", ".join(f"{SHIPPED}/{each.relative_to(PRETRAINED)}" for each in sorted(folders))
        raise KeimaError(f"There is no pretrained model {path!r}. Name one of {known}.")
    return PRETRAINED / path


def _current_stages(out: Path) -> set[str]:
    """Return the names of the pipeline stages that have written a model into the folder `out`.

    A stage that the pipeline's `dvc.yaml` no longer lists is left out.
    """
    finished = {file.parent.name for file in out.glob(f"*/{DESCRIPTION}")}
    if out.name != "out" or not (graph := out.parent / "dvc.yaml").is_file():
        return finished
    try:
        return finished & set(yaml.safe_load(graph.read_bytes())["stages"])
    except (yaml.YAMLError, LookupError, TypeError):
        raise KeimaError(f"{graph} is damaged. Run `keima init` to write it again.") from None


def _last_generation(block: str) -> int:
    return 0 if block == "zero-start" else int(block.rpartition("-")[2])


def _refuse(name: str, folder: Path, parts: Sequence[str]) -> Path:
    if not folder.exists():
        raise KeimaError(f"{name} does not exist. Name a workspace, or a model's folder.")
    if POLICY_VALUE in parts and (found := find_part(folder, PAPER_STAGES[1:])):
        is_local = not name.startswith(MLFLOW_SCHEMES)
        example = Path(name, found.relative_to(folder)) if is_local else "the run of one stage"
        raise KeimaError(f"{name} holds several models. Name one, such as {example}.")
    wanted = _PART_NAMES.get(parts[-1], f"{parts[-1]} model")
    raise KeimaError(f"{name} holds no {wanted}. Name a finished workspace, or a model's folder.")
