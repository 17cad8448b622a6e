"""A workspace: a git and DVC repository that holds one recipe, its games and its outputs."""

import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import yaml

from keima.base.errors import KeimaError
from keima.base.files import LITTER, digest, path_digest, staged
from keima.base.progress import note
from keima.data.archives import find_sources
from keima.data.starter import STARTER_SIZE, starter_archive
from keima.pieces.library import check_installed
from keima.stages import dvc
from keima.stages.code import Sources
from keima.stages.recipe import Recipe, flatten, load_recipe, to_yaml
from keima.stages.recovery import claim
from keima.stages.table import DATA, OUT, WORK, reads_games, stage_table

PARAMS = "params.yaml"
_DEFAULT_RECIPE = "quick"


def read_recipe(root: Path, overrides: Sequence[str] = ()) -> Recipe:
    if not (root / PARAMS).is_file():
        raise KeimaError(f"{root} is no workspace: it has no {PARAMS}. Make one with `keima init`.")
    return load_recipe(root / PARAMS, overrides)


def prepare(
    root: Path,
    recipe_name: str | None = None,
    games: Sequence[Path] = (),
    overrides: Sequence[str] = (),
) -> Recipe:
    """Make the workspace, or bring it up to date."""
    with prepared(root, recipe_name, games, overrides) as recipe:
        return recipe


@contextmanager
def prepared(
    root: Path, recipe_name: str | None, games: Sequence[Path], overrides: Sequence[str]
) -> Iterator[Recipe]:
    """Prepare it and keep other commands out. All is checked before a file is written."""
    if not (root / PARAMS).exists():
        _check_vacant(root)
        recipe = load_recipe(recipe_name or _DEFAULT_RECIPE, overrides)
    else:
        recipe = read_recipe(root, overrides)
        if recipe_name and load_recipe(recipe_name).name != read_recipe(root).name:
            raise KeimaError(
                f"{root} holds the recipe {read_recipe(root).name!r}. "
                f"Name a new folder for {recipe_name!r}."
            )
    if recipe.zero.game != "go":
        check_installed()
    files = _choose_games(root, recipe, games)
    with claim(root):
        furnish(root, recipe)
        if reads_games(recipe) and (_copy_games(root, files) or dvc.pinned_data(root) is None):
            dvc.add_data(root)
        commit_once(root)
        yield recipe


def furnish(root: Path, recipe: Recipe) -> None:
    """Everything but the games: the recipe, the graph, git and DVC."""
    if shutil.which("git") is None:
        raise KeimaError("A workspace is a git repository, and git is missing. Install it.")
    root.mkdir(parents=True, exist_ok=True)
    if not (root / PARAMS).exists() or not _is_written(root, recipe):
        _write(root / PARAMS, to_yaml(recipe))
    _write(root / dvc.GRAPH, dvc.graph(stage_table(recipe)))
    if not (root / ".git").exists():
        with staged(root / ".git") as draft:
            _git(root, "init", "--bare", str(draft))
            _git(root, "config", "--file", str(draft / "config"), "core.bare", "false")
    _ignore(root, [f"/{DATA}", f"/{OUT}/", f"/{WORK}/", *_link_sources(root)])
    for name, text in dvc.SETUP.items():
        if not (root / name).exists():
            _write(root / name, text)


def check_no_games(recipe: Recipe, has_games: bool) -> None:
    if has_games:
        raise KeimaError(
            f"The recipe {recipe.name!r} learns from no games. Set zero.start=archives to use them."
        )


def check_graph(root: Path, recipe: Recipe) -> None:
    """`dvc exp run -S` changes the settings, but not the stages that follow from them."""
    graph = yaml.safe_load((root / dvc.GRAPH).read_bytes())["stages"]
    if list(graph) != [dvc.CODE_STAGE, *(stage.name for stage in stage_table(recipe))]:
        raise KeimaError(
            f"These settings need other stages than {dvc.GRAPH} has. Run `keima init`."
        )


def list_code(root: Path) -> None:
    """The `code` stage."""
    watched = Sources(root / dvc.SOURCES / "keima", root / dvc.SOURCES / "native")
    watched.write_listings(stage_table(read_recipe(root)), root / dvc.LISTINGS)


def _is_written(root: Path, recipe: Recipe) -> bool:
    """DVC needs every setting in the file, those of a later release too."""
    held, wanted = (
        yaml.safe_load(text) for text in ((root / PARAMS).read_bytes(), to_yaml(recipe))
    )
    return recipe == read_recipe(root) and flatten(held).keys() >= flatten(wanted).keys()


def _check_vacant(root: Path) -> None:
    if root.is_file():
        raise KeimaError(f"{root} is a file. Name a folder for the workspace.")
    for name in (dvc.GRAPH, OUT, WORK):
        if (root / name).exists():
            raise KeimaError(f"{root} already has its own {name}. Name a new folder.")


def _choose_games(root: Path, recipe: Recipe, games: Sequence[Path]) -> dict[str, Path]:
    """The files that `data/` should hold, by name. Empty if it is to stay as it is."""
    if not reads_games(recipe):
        check_no_games(recipe, bool(games))
        return {}
    if games:
        files: dict[str, Path] = {}
        for number, path in enumerate(games, 1):
            for source in find_sources([path]):
                files[f"{number}/{source.name}" if source.name in files else source.name] = (
                    source.path
                )
        return files
    if (root / DATA).is_dir():
        return {}
    starter = starter_archive()
    if dvc.pinned_data(root) not in (None, (1, starter.stat().st_size)):
        raise KeimaError(f"{root / DATA} is missing. Fetch it by `dvc pull`, or give --games.")
    if (size := recipe.ingest.size) not in (None, STARTER_SIZE):
        raise KeimaError(
            f"The recipe {recipe.name!r} needs {size}x{size} games. "
            "Give them with --games; `keima download` fetches the KGS archives."
        )
    return {starter.name: starter}


def _copy_games(root: Path, files: dict[str, Path]) -> bool:
    """Say whether anything changed. Games that are replaced are set aside, not deleted."""
    data = root / DATA
    if not files:
        return False
    if data.exists():
        held = {f.relative_to(data).as_posix(): f for f in data.rglob("*") if f.is_file()}
        if _contents(held) == _contents(files):
            return False
    with staged(data) as draft:
        for name, file in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, draft / name)
        if data.exists():
            aside = root / WORK / f"{DATA}-{_contents(held)}"
            shutil.rmtree(aside, ignore_errors=True)  # the same games, set aside before
            aside.parent.mkdir(exist_ok=True)
            data.rename(aside)
            note(f"The games that were in {data} are now in {aside}.")
    return True


def _contents(files: dict[str, Path]) -> str:
    return digest({name: path_digest(file) for name, file in files.items() if file.name != LITTER})


def _link_sources(root: Path) -> list[str]:
    """Let DVC watch the installed sources as it does a checkout's. Return what git must ignore."""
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
    lines = path.read_text().splitlines() if path.exists() else []
    if missing := [pattern for pattern in patterns if pattern not in lines]:
        _write(path, "\n".join([*lines, *missing]) + "\n")


def _write(path: Path, text: str) -> None:
    if not path.exists() or path.read_text(encoding="utf-8") != text:
        with staged(path) as draft:
            draft.write_text(text, encoding="utf-8")


def commit_once(root: Path) -> None:
    """DVC's experiments need a commit to start from. Any later one is the user's to make."""
    if _git(root, "rev-parse", "--verify", "HEAD", check=False):
        return
    for lock in (root / ".git").rglob("*.lock"):  # left by a kill in the midst of what follows
        lock.unlink()
    has_identity = all(_git(root, "config", f"user.{k}", check=False) for k in ("name", "email"))
    identity = [] if has_identity else ["-c", "user.name=Keima", "-c", "user.email=keima@localhost"]
    files = [PARAMS, dvc.GRAPH, ".dvc", ".dvcignore", ".gitignore"]
    files += [name for name in (dvc.DATA_FILE, dvc.LOCK) if (root / name).exists()]
    _git(root, "add", *files)
    _git(root, *identity, "commit", "--message", "Make a Keima workspace", "--", *files)


def _git(root: Path, *arguments: str, check: bool = True) -> bool:
    result = subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True)
    if check and result.returncode:
        raise KeimaError(f"git failed in {root}: {' '.join(result.stderr.split())}")
    return result.returncode == 0
