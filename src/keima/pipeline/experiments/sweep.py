"""Running a sweep, which trains with several combinations of settings and compares the results.

The sweep's folder has a workspace (a DVC repository) for each run, and they share one DVC cache.
"""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from keima.base.errors import KeimaError
from keima.base.files import DRAFTS, atomic_write, digest, exclusive, read_manifest, write_json
from keima.base.progress import note
from keima.pipeline.experiments.comparison import compare
from keima.pipeline.experiments.grid import Grid, PlannedRun
from keima.pipeline.experiments.pool import Arm, Pool
from keima.pipeline.experiments.runs import GAMES, Run, output_digests, workspace_run
from keima.pipeline.tracking.runs import PipelineRun
from keima.pipeline.tracking.sweeps import Child, log_sweep
from keima.pipeline.workspace import dvc, scaffold
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.games import choose_games, copy_games
from keima.pipeline.workspace.models import with_models_of_runs, with_versions
from keima.pipeline.workspace.times import TIMES
from keima.stages.recipe import DEFAULT_RECIPE, Recipe, flatten, load_recipe, resolve_recipe
from keima.stages.report.results import Results
from keima.stages.table import DATA, find_stage, reads_games, stage_table, with_dependencies

FORMAT = 1
MANIFEST, RUNS, MATCHES = "sweep.json", "runs", "matches"
SEEDS, PAIRING_GAMES = 3, 10

_LOCK = "lock"


class Manifest(BaseModel):
    """The content of `sweep.json`, which remembers a sweep's options between commands."""

    format: Literal[1] = 1
    id: str
    recipe: dict[str, Any]
    vary: Grid = {}
    seeds: int = SEEDS
    until: str | None = None
    players: list[str] = []
    pairing_games: int = PAIRING_GAMES
    folders: dict[str, str] = {}
    """The name of each run's folder, keyed by a hash of its seed and its changed settings."""
    versions: dict[str, str] = {}
    """For each MLflow alias that training starts from, the version that it first referred to.

    For example, `models:/NAME@champion` may map to `models:/NAME/3`. This is recorded so that all
    seeds start from the same model, even if the alias moves.
    """


class Sweep:
    def __init__(self, folder: Path, recipe: str | None, overrides: Sequence[str]) -> None:
        """Open the sweep in `folder`, or set up a new one.

        Nothing is written to disk until the `claimed` context is entered.
        """
        self.folder, self.failed = folder, list[str]()
        if (folder / MANIFEST).exists():
            try:
                self.manifest = Manifest(**read_manifest(folder / MANIFEST, "sweep", FORMAT))
            except ValidationError:
                raise KeimaError(f"{folder / MANIFEST} is damaged. Restore it.") from None
            self.base = resolve_recipe(self.manifest.recipe, overrides)
            if recipe:
                scaffold.check_same_recipe(folder, self.base.name, self.base, recipe, overrides)
            return
        others = [f for f in folder.glob("*") if not (f.match(DRAFTS) or f.match(_LOCK))]
        if folder.is_file() or others:
            raise KeimaError(f"{folder} already holds other files. Name a new folder.")
        self.base = load_recipe(recipe or DEFAULT_RECIPE, overrides)
        self.manifest = Manifest(id=uuid.uuid4().hex, recipe={})

    @contextmanager
    def claimed(self, planned: Sequence[PlannedRun], games: Sequence[Path]) -> Iterator[None]:
        """Lock the sweep's folder for the `with` block, and write `sweep.json` and the games."""
        reading = next((run.recipe for run in planned if reads_games(run.recipe)), self.base)
        files = choose_games(self.folder, reading, games)
        busy = f"Another command is running in {self.folder}. Wait for it."
        with exclusive(self.folder / _LOCK, busy, seconds=1):
            self.manifest.recipe = self.base.model_dump(mode="json")
            for run in planned:
                self._name(run)
                with_versions(run.recipe, self.manifest.versions)
            with atomic_write(self.folder / MANIFEST) as draft:
                write_json(draft, self.manifest.model_dump())
            copy_games(self.folder, files)
            yield

    def train(self, planned: Sequence[PlannedRun], until: str | None) -> list[Arm]:
        """Train each planned run up to the stage `until`, and return the runs that finished.

        They are grouped into arms, one for each combination of settings. The names of the runs that
        did not finish are added to `self.failed`.
        """
        arms: dict[str, list[Run]] = {run.arm: [] for run in planned}
        for number, run in enumerate(planned, 1):
            root = self.folder / RUNS / self._name(run)
            note(f"Run {number} of {len(planned)}: {run.arm}, seed {run.recipe.seed}", style="bold")
            if self._reproduce(root, with_versions(run.recipe, self.manifest.versions), until):
                arms[run.arm].append(workspace_run(root, root.name, needed(run.recipe, until)))
            else:
                self.failed.append(root.name)
        return [Arm(name, runs) for name, runs in arms.items() if runs]

    def raise_failures(self) -> None:
        if self.failed:
            raise KeimaError(
                f"These runs failed, for the causes above: {', '.join(self.failed)}. "
                "The others are kept, and the same command tries these again."
            )

    def _reproduce(self, root: Path, recipe: Recipe, until: str | None) -> bool:
        dvc.share_cache(root, self.folder / "cache")
        (self.folder / TIMES).mkdir(parents=True, exist_ok=True)
        if not (link := root / TIMES).is_symlink() and not link.exists():
            link.parent.mkdir(exist_ok=True)
            link.symlink_to(Path("../../..", TIMES))
        games = [self.folder / DATA] if reads_games(recipe) else []
        try:
            with scaffold.holding(root, with_models_of_runs(root, recipe), games):
                return not dvc.reproduce(root, *needed(recipe, until))
        except KeimaError as error:
            note(f"keima: {error}")
            return False

    def _name(self, run: PlannedRun) -> str:
        """Return the name of a run's folder, such as `width-32-seed-0`.

        The name is remembered. A run thus keeps its folder even if a later command varies more
        settings, which would otherwise lengthen the name.
        """
        base, folders = flatten(self.base.results()), self.manifest.folders
        own = flatten(run.recipe.results())
        key = digest({k: v for k, v in own.items() if k == "seed" or v != base.get(k)})
        name = f"{re.sub(r'[^A-Za-z0-9_.]+', '-', run.arm)[:80].strip('-.')}-seed-{run.recipe.seed}"
        return folders.setdefault(key, f"{name}-{key[:6]}" if name in folders.values() else name)


def save_and_log(
    folder: Path, key: str, title: str, arms: Sequence[Arm], pool: Pool | None, failed: bool
) -> Results:
    """Compare a sweep's runs, save the results in `folder`, log them to MLflow, and return them.

    Each of `arms` has the runs of one combination of settings, and `pool` is the tournament that
    rated them. `key` identifies the sweep's run in MLflow, which is marked as failed if `failed` is
    true.
    """
    results, sources = compare(f"sweep {title}", arms, pool), Sources()
    results.save(folder)

    def child(run: Run) -> Child:
        recipe = scaffold.read_recipe(run.folder)
        code = sources.digest(stage_table(recipe))
        tracked = PipelineRun(recipe, run.folder, run.settings[GAMES], code)
        return tracked, output_digests(run.folder, run.stages)

    log_sweep(folder, key, [list(map(child, arm.runs)) for arm in arms], results, failed)
    return results


def needed(recipe: Recipe, until: str | None) -> list[str]:
    """Return the names of the stage `until` and of all the stages that it depends on.

    The stages `sl-policy` and `rollout-policy` are always included if the recipe has them, since
    every player of the 2016 AlphaGo paper needs both of their models.
    """
    last = find_stage(recipe, until or "report").name
    return with_dependencies(recipe, [last, "sl-policy", "rollout-policy"])
