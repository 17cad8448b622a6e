"""The trial: a small version of a run, in which each real stage takes a few seconds and is timed.

The trial runs in a scratch folder, and uses neither DVC nor MLflow. `estimate.py` scales its times
up to the full run.
"""

import importlib
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import keima
from keima.base.files import write_json
from keima.base.progress import Counter, fleeting_bars, note, observed_by
from keima.base.settings import Resources
from keima.data.settings import IngestSettings
from keima.networks.inference import NetworkEvaluator
from keima.networks.model_files import Description
from keima.pipeline.diagnostics import synthetic
from keima.pipeline.diagnostics.machines import Machines
from keima.pipeline.diagnostics.sizes import Sizes
from keima.stages.job import Job, Metrics
from keima.stages.recipe import Recipe, changed
from keima.stages.table import DATA, WORK, find_stage, reads_games, stage_table
from keima.training.fit import FIRST_POINT

SMALL_TRUNK = {"depth": 1, "width": 16}
"""The depth and width of a small network that stands in for a large one when a run is timed.

It replaces any network that is too large to play whole games quickly.
"""
_LARGEST_TRUNK = 500_000  # as depth * width**2 * points, which admits the `quick` recipes' trunks
ARCHIVE_GAMES = 200
"""The number of synthetic games that stand in for the real game archives when a run is timed."""
_GAMES, _POSITIONS, _STEPS = 32, 256, 12  # the most games, examples in a batch, and training steps


def run_stage(recipe: Recipe, name: str, root: Path, own: Path | None = None) -> Metrics:
    """Call a stage's function on the inputs under `root`, and return its metrics.

    The stage's output and work folders are under `own`, or under `root` if that is not given.
    """
    stage, own = find_stage(recipe, name), own or root
    inputs = {key: root / folder for key, folder in stage.inputs.items()}
    work, out = own / WORK / name, own / stage.output
    for folder in (work, out):
        folder.mkdir(parents=True, exist_ok=True)
    job = Job(recipe, inputs, dict.fromkeys(inputs, ""), work, out, generations=stage.generations)
    with fleeting_bars():
        metrics: Metrics = importlib.import_module(stage.module).run(job)
    write_json(out / "metrics.json", metrics)
    return metrics


@contextmanager
def observing_batches(observer: Callable[[Description, int, float], None]) -> Iterator[None]:
    """Call `observer` after each batch that this process's networks evaluate in the `with` block.

    Its arguments are the network's description, the number of positions, and the seconds taken.
    """
    NetworkEvaluator.observers.append(observer)
    try:
        yield
    finally:
        NetworkEvaluator.observers.remove(observer)


@dataclass
class Part:
    """The time that a stage spent on one activity, such as training steps or playing games."""

    seconds: float = 0
    positions: dict[Description, int] = field(default_factory=lambda: defaultdict(int))
    """The number of positions that each network evaluated, outside training steps."""
    network_seconds: dict[Description, float] = field(default_factory=lambda: defaultdict(float))
    """The seconds that each network took to evaluate the positions counted in `positions`.

    This time is included in `seconds`.
    """


class Recorder:
    """A stopwatch that divides a stage's time among activities, by watching its progress bars.

    `parts` has the time of each activity. An activity is named by the first word of its progress
    bar's label, such as `playing`. A training loop has three activities: `steps`, `playing` (the
    games of reinforcement learning) and `validation`. The time after training is `testing`. All
    other time is `overhead`, and so is a loop's warm-up, which lasts until its first training step
    or network batch ends.
    """

    def __init__(self) -> None:
        self.parts = defaultdict[str, Part](Part)
        self._current, self._is_warm = "overhead", True
        self._since = time.perf_counter()

    @contextmanager
    def recording(self) -> Iterator[None]:
        with observed_by(self._on_progress), observing_batches(self._on_batch):
            yield
        self._charge(self._current)

    def _on_progress(self, counters: tuple[Counter, ...]) -> None:
        loop = next((each for each in counters if each.label != "generations"), None)
        if counters and counters[-1].label == FIRST_POINT:
            self._charge("overhead")
            self._current = "overhead"
            return
        is_training = self._current in ("steps", "validation")
        self._charge("overhead" if is_training and not self._is_warm else self._current)
        self._is_warm = loop is None or loop.done > 0
        if loop is None:
            self._current = "testing" if is_training or self._current == "testing" else "overhead"
        elif loop.label == "training":
            self._current = "steps" if loop.done < loop.total else "validation"
        else:
            self._current = loop.label.split()[0]

    def _on_batch(self, network: Description, positions: int, seconds: float) -> None:
        name = "playing" if self._current == "steps" else self._current
        if self._is_warm or name != "playing":
            self._charge(name)
            self.parts[name].positions[network] += positions
            self.parts[name].network_seconds[network] += seconds
        else:
            self._charge("overhead")
        self._is_warm = True

    def _charge(self, name: str) -> None:
        """Add the time since the previous call of this method to the activity `name`."""
        now = time.perf_counter()
        self.parts[name].seconds += now - self._since
        self._since = now


@dataclass(frozen=True)
class StageTrial:
    """The metrics and timings from running a small version of one stage."""

    recipe: Recipe
    """The settings that the stage ran with, which have few steps, games and simulations."""
    metrics: Metrics
    parts: dict[str, Part]


def run_trial(sizes: Sizes, machines: Machines, scratch: Path) -> dict[str, StageTrial]:
    """Run and time a small version of every stage in `scratch`, and return the results by stage.

    A training stage does the work of just one of its processes, with that process's share of the
    batch and of the cores. AlphaGo Zero's self-play loop runs two generations, and the result of
    the second is under the key `zero`.
    """
    recipe, trials = shrink(sizes), {}
    if machines.are_pods:
        recipe = changed(recipe, {"resources": {"device": "cpu", "precision": "auto"}})
    (scratch / "src").mkdir()
    (scratch / "src/keima").symlink_to(Path(keima.__file__).parent)  # for the pretrained models
    if reads_games(recipe):
        synthetic.write_archive(sizes.board, ARCHIVE_GAMES, scratch / DATA)
        run_stage(recipe, "ingest", scratch, scratch / "warm-up")
    for stage in stage_table(recipe):
        machine, own = machines.of(stage), recipe
        if stage.training:
            settings = sizes.recipe.section(stage.training)
            most = _GAMES if stage.name == "rl-policy" else _POSITIONS
            batch = min(settings.batch_size / (machine.count * machine.ranks), most)
            batch = math.ceil(batch / settings.sequence_length) * settings.sequence_length
            cores = 1 if machine.gpus else min(machine.cores_per_rank, Resources().core_count())
            own = changed(recipe, {f"{stage.training}.batch_size": batch, "resources.cores": cores})
        note(f"trying a shrunken {stage.name}", style="bold")
        importlib.import_module(stage.module)  # start-up is timed separately
        recorder = Recorder()
        with recorder.recording():
            metrics = run_stage(own, stage.name, scratch)
        trials[stage.kind] = StageTrial(own, metrics, recorder.parts)
    return trials


def shrink(sizes: Sizes) -> Recipe:
    """Return a copy of `sizes.recipe` in which each stage takes a few seconds, in one process.

    The copy has few steps, games and simulations. Any model that the recipe names may not be on
    this machine, so a new or a pretrained one takes its place.
    """
    recipe = sizes.recipe
    evaluated = {"validation_positions": _POSITIONS, "test_positions": _POSITIONS}
    trainer = {"steps": _STEPS, "evaluate_every": _STEPS, "warmup_steps": 1000}
    games = {"games": _GAMES, "games_per_block": _GAMES, "held_out_every": 4}
    ingest = IngestSettings(size=sizes.board, test_share=0.1, validation_share=0.1)
    changes: dict[str, Any] = {
        "resources": {"devices": 1, "cores": 1, "loader_workers": 0, "compile": False},
        "ingest": ingest.model_dump(mode="json"),
        "sl_policy": trainer | evaluated | {"start": "scratch"},
        "rollout_policy": trainer | evaluated | {"start": "scratch"},
        "rl_policy": {"steps": 2, "evaluate_every": 2, "start": "sl", "baseline": None},
        "rl_policy.gae.critic_steps": 0,
        "rl_policy.validation_games": min(recipe.rl_policy.validation_games, _GAMES // 2),
        "rl_policy.test_openings": min(recipe.rl_policy.test_openings, _GAMES // 4),
        "value_games": games,
        "value": trainer | evaluated | {"start": "sl"},
        "ownership.other_sizes": [],
        "labels": {"teacher": "shipped", "student": "shipped", "engine": None, "other_sizes": []},
        "labels.positions": _POSITIONS,
        "labels.positions_per_block": _POSITIONS,
        "labels.teacher_simulations": min(recipe.labels.teacher_simulations, 8),
        "policy_value": trainer | evaluated,
        "promote.model": None,
        "report.positions": 32,
        "generations": 2,
        "generations_per_stage": 1,
        "zero_start": trainer | {"test_positions": _POSITIONS},
        "zero.start": "archives" if recipe.zero.start == "archives" else "scratch",
        "zero.search": {"simulations": min(recipe.zero.search.simulations, 48), "score_weight": 0},
        "zero.self_play.games": min(recipe.zero.self_play.games_per_block, _GAMES),
        "zero.self_play": {"move_cap": 24, "full_search_share": 1},
        "zero.training": {"steps": _STEPS, "warmup_steps": 1000},
        "zero.gate.games": 0,
    }
    if recipe.policy_value.start != "scratch":
        changes["policy_value.start"] = "shipped"
    if recipe.policy_value_games.games:
        changes["policy_value_games"] = games | {"sizes": [sizes.board]}
    for key in ("sl_policy.network", "policy_value", "zero.network"):
        trunk = recipe.section(key)
        if trunk.depth * trunk.width**2 * sizes.board**2 > _LARGEST_TRUNK:
            changes |= {f"{key}.{name}": value for name, value in SMALL_TRUNK.items()}
    changes |= _short_tournament(sizes)
    unread = recipe.unread()
    return changed(recipe, {k: v for k, v in changes.items() if k.split(".")[0] not in unread})


def _short_tournament(sizes: Sizes) -> dict[str, Any]:
    """Return the changes to the recipe's settings that make its tournament very short.

    Few games are played, and all players' simulations are cut by the same factor. GNU Go and the
    `distributed` player (a search on several machines) are left out, since they would start other
    programs.
    """
    pool, is_zero = sizes.pool, sizes.recipe.graph == "zero"
    kept = [name for name in sizes.players if name not in ("gnugo", "distributed")]
    for spare in ("random", "uct"):
        if len(kept) < (1 if is_zero else 2) and spare not in kept:
            kept.append(spare)
    simulations = min(sizes.tournament_simulations, 8 if sizes.board > 9 else 32)
    uct = math.ceil(pool.uct_simulations * simulations / sizes.tournament_simulations)
    short = {"openings": 1, "reach": 1, "games_per_block": 1000, "uct_simulations": min(uct, 1000)}
    if is_zero:
        return {"zero_tournament": short | {"anchors": kept, "simulations": simulations}}
    own = sizes.recipe.tournament.player_settings
    return {
        "tournament": short | {"players": kept, "player_settings": {}},
        "tournament.player_settings": {name: own[name] for name in own if name != "distributed"},
        "search.simulations": simulations,
    }
