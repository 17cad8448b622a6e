"""Creating and updating a workspace.

A workspace is a git and DVC repository that holds one recipe (the settings of a training run), with
its games and its outputs.
"""

import os
import shlex
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import atomic_write, remove, write_text
from keima.base.progress import warn
from keima.base.yaml_text import parse_yaml
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.games import (
    add_games,
    check_no_games,
    choose_games,
    copy_games,
    new_games,
)
from keima.pipeline.workspace.graph import updated_graph
from keima.pipeline.workspace.models import (
    add_models,
    check_promotion,
    fetched_aliases,
    fetched_models,
    with_models_of_runs,
    with_versions,
)
from keima.pipeline.workspace.recovery import claim
from keima.stages.recipe import (
    DEFAULT_RECIPE,
    PARAMS,
    Recipe,
    flatten,
    load_recipe,
    missed_settings,
    to_yaml,
)
from keima.stages.table import DATA, FETCHED, OUT, WORK, find_stage, reads_games, stage_table

_TRACKED = (PARAMS, dvc.GRAPH, dvc.LOCK, dvc.DATA_FILE, ".dvc", ".dvcignore", ".gitignore")


def read_recipe(root: Path, overrides: Sequence[str] = ()) -> Recipe:
    if not (root / PARAMS).is_file():
        around = [folder for folder in root.resolve().parents if (folder / PARAMS).is_file()]
        advice = f"Did you mean {around[0]}?" if around else "Make one with `keima init`."
        raise KeimaError(f"{root} is no workspace: it has no {PARAMS}. {advice}")
    try:
        return load_recipe(root / PARAMS, overrides)
    except KeimaError as error:
        if overrides or PARAMS in str(error):
            raise
        raise KeimaError(f"{error} It is in {root / PARAMS}.") from None


def prepare(
    root: Path,
    recipe_name: str | None = None,
    games: Sequence[Path] = (),
    overrides: Sequence[str] = (),
    added: Sequence[Path] = (),
) -> Recipe:
    """Create or update the workspace in `root`, and return its recipe (the run's settings).

    The archives in `games` replace the workspace's games, and those in `added` are added to them.
    """
    with prepared(root, recipe_name, games, overrides, added) as recipe:
        return recipe


@contextmanager
def prepared(
    root: Path,
    recipe_name: str | None,
    games: Sequence[Path],
    overrides: Sequence[str],
    added: Sequence[Path] = (),
    until: str | None = None,
) -> Iterator[Recipe]:
    """Create or update the workspace in `root`, lock it for the `with` block, and yield its recipe.

    The archives in `games` replace the workspace's games, and those in `added` are added to them.
    Invalid arguments are refused before anything is written. `until` is the last stage that the
    caller will run, and is only checked to be the name of a stage.
    """
    if games and added:
        raise KeimaError("--games replaces the games, and --add-games keeps them. Give only one.")
    if not (root / PARAMS).exists():
        _check_vacant(root)
        recipe = load_recipe(recipe_name or DEFAULT_RECIPE, overrides)
    else:
        recipe = read_recipe(root, overrides)
        if recipe_name:
            name = parse_yaml((root / PARAMS).read_bytes()).get("name", recipe.name)
            check_same_recipe(root, name, recipe, recipe_name, overrides)
    # A workspace that holds a model under its alias keeps that model until the alias is set again.
    kept = {name: name for name in fetched_aliases(root) if name not in " ".join(overrides)}
    recipe = with_versions(with_models_of_runs(root, recipe), kept)
    find_stage(recipe, until or "report")
    with holding(root, recipe, games, added):
        yield recipe


@contextmanager
def holding(
    root: Path, recipe: Recipe, games: Sequence[Path], added: Sequence[Path] = ()
) -> Iterator[None]:
    """Write a recipe and its games to the workspace, and hold its lock for the `with` block."""
    recipe.zero.spec.check_installed()
    check_promotion(recipe)
    if not reads_games(recipe):
        check_no_games(recipe, bool(added))
    additions, files = new_games(root, added), choose_games(root, recipe, games)
    with fetched_models(root, recipe) as fetched, claim(root):
        write_scaffold(root, recipe)
        add_models(root, fetched)
        has_changed = copy_games(root, files) or add_games(root, additions)
        if reads_games(recipe) and (has_changed or not (root / dvc.DATA_FILE).exists()):
            dvc.add(root, DATA)
        commit_once(root)
        yield


def write_scaffold(root: Path, recipe: Recipe) -> None:
    """Write a workspace's `params.yaml`, `dvc.yaml`, and git and DVC set-up, but not its games."""
    check_git()
    graph = updated_graph(root, stage_table(recipe))
    root.mkdir(parents=True, exist_ok=True)
    if not (root / PARAMS).exists() or not _is_written(root, recipe):
        _write(root / PARAMS, to_yaml(recipe))
    _write(root / dvc.GRAPH, graph)
    if not (root / ".git").exists() and not _is_in_users_repository(root):
        with atomic_write(root / ".git") as draft:
            _git(root, "init", "--bare", str(draft))
            _git(root, "config", "--file", str(draft / "config"), "core.bare", "false")
    ignored = [f"/{DATA}", f"/{OUT}/", f"/{WORK}/", "/dvc_plots/", *_link_sources(root)]
    # DVC fails if git ignores one of DVC's files, as a user's global `*.lock` pattern would.
    _ignore(root, [*ignored, *(f"!/{name}" for name in _TRACKED)])
    for name, text in dvc.SETUP.items():
        if not (root / name).exists():
            _write(root / name, text)


def _is_in_users_repository(root: Path) -> bool:
    """Return whether a git repository around the folder `root` can track the workspace's files.

    It cannot if it ignores the folder. Another workspace's repository does not count either, since
    each workspace needs commits of its own.
    """
    holders = (folder for folder in root.resolve().parents if (folder / ".git").exists())
    if not (top := next(holders, None)) or (top / PARAMS).exists():
        return False
    return _git(root, "rev-parse", check=False) and not _git(root, "check-ignore", ".", check=False)


def list_code(root: Path) -> None:
    """Run the helper stage `code`, by which DVC notices changes to each stage's source code.

    For each stage, it writes a file in `out/code` with the hashes of the source files that the
    stage uses. It also creates the links from `src/` to the installed sources, which a fresh clone
    of a workspace lacks.
    """
    _link_sources(root)
    watched = Sources(root / dvc.SOURCES / "keima", root / dvc.SOURCES / "native")
    remove(root / dvc.LISTINGS)
    for stage in stage_table(read_recipe(root)):
        _write(root / dvc.LISTINGS / f"{stage.name}.txt", watched.listing(stage))


def _is_written(root: Path, recipe: Recipe) -> bool:
    """Return whether `params.yaml` already holds `recipe`, with every setting written out.

    A file from an older release of Keima may lack some settings.
    """
    held, wanted = parse_yaml((root / PARAMS).read_bytes()), parse_yaml(to_yaml(recipe))
    try:
        return recipe == read_recipe(root) and flatten(held).keys() >= flatten(wanted).keys()
    except KeimaError:  # the file has a bad value, which `recipe` overrides
        return False


def check_same_recipe(
    root: Path, name: str, held: Recipe, source: str, overrides: Sequence[str]
) -> None:
    """Raise KeimaError if the folder `root` was made from another recipe than `source`.

    A recipe is a named set of settings, and `source` is a built-in recipe's name or a YAML file.
    `name` is the name of the folder's recipe, and `held` has its settings. If `source` is a file
    with the same recipe name but other settings, this only warns that the folder keeps its own.
    """
    if name not in (load_recipe(source).name, load_recipe(source, overrides).name):
        raise KeimaError(f"{root} holds the recipe {name!r}. Name a new folder for {source!r}.")
    if missed := missed_settings(held, source, overrides):
        options = " ".join(f"--set {shlex.quote(change)}" for change in missed)
        warn(f"{root} keeps its own settings. For those of {source}, add {options}")


def _check_vacant(root: Path) -> None:
    if root.is_file():
        raise KeimaError(f"{root} is a file. Name a folder for the workspace.")
    for name in (dvc.GRAPH, OUT, WORK):
        if (root / name).exists():
            raise KeimaError(f"{root} already has its own {name}. Name a new folder.")


def _link_sources(root: Path) -> list[str]:
    """Create symbolic links in `src/` to Keima's installed sources and pretrained models.

    Return the links' paths, as patterns for `.gitignore`.
    """
    links = []
    for name, target in Sources().roots.items():
        link = root / dvc.SOURCES / name
        if link.exists() and not link.is_symlink():
            continue
        if not link.is_symlink() or link.readlink() != target:
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(target)
        links.append(f"/{dvc.SOURCES}/{name}")
    return links


def _ignore(root: Path, patterns: Sequence[str]) -> None:
    path = root / ".gitignore"
    lines = path.read_text(encoding="utf-8").splitlines() if path.exists() else []
    if missing := [pattern for pattern in patterns if pattern not in lines]:
        _write(path, "\n".join([*lines, *missing]) + "\n")


def _write(path: Path, text: str) -> None:
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        write_text(path, text)


def commit_once(root: Path) -> None:
    """Make the workspace's first git commit, which `dvc exp run` needs, unless it has one.

    Later commits are left to the user, and so are all the commits of a larger repository.
    """
    if not (root / ".git").exists() or _git(root, "rev-parse", "--verify", "HEAD", check=False):
        return
    files = [name for name in (*_TRACKED, FETCHED) if (root / name).exists()]
    for lock in (root / ".git").rglob("*.lock"):  # left by a kill during an earlier attempt
        lock.unlink()
    has_identity = all(_git(root, "config", f"user.{k}", check=False) for k in ("name", "email"))
    identity = [] if has_identity else ["-c", "user.name=Keima", "-c", "user.email=keima@localhost"]
    _git(root, "add", *files)
    # The user's signing key and hooks are for their own commits.
    plain = ["-c", "commit.gpgsign=false", "-c", f"core.hooksPath={os.devnull}"]
    _git(root, *identity, *plain, "commit", "--message", "Make a Keima workspace", "--", *files)


def check_git() -> None:
    if shutil.which("git") is None:
        raise KeimaError("A workspace is a git repository, and git is missing. Install it.")


def _git(root: Path, *arguments: str, check: bool = True) -> bool:
    result = subprocess.run(
        ["git", *arguments], cwd=root, capture_output=True, encoding="utf-8", errors="replace"
    )
    if check and result.returncode:
        raise KeimaError(f"git failed in {root}: {' '.join(result.stderr.split())}")
    return result.returncode == 0
