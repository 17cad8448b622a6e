"""The last Kubeflow task of a sweep over settings, which rates all its runs in one tournament."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from keima.base.errors import one_line_errors
from keima.base.files import digest
from keima.base.progress import note
from keima.pipeline.cluster.context import RunContext, volume
from keima.pipeline.cluster.tasks import Artifact
from keima.pipeline.experiments.comparison import with_players
from keima.pipeline.experiments.pool import Arm, Pool
from keima.pipeline.experiments.runs import Run, workspace_run
from keima.pipeline.experiments.sweep import MATCHES, save_and_log
from keima.stages.report.results import PAGE


@one_line_errors()
def compare_task(arms_json: str, games: int, contexts: Sequence[str], output: Artifact) -> None:
    """Play a tournament among a sweep's runs, and save and log the results.

    `contexts` has the `RunContext` of each run, as JSON. `arms_json` is a JSON list, in the same
    order, that names each run's combination of settings (its arm). Every two runs play `games`
    games. The sweep's folder is named after its first run, so a later sweep with more arms or seeds
    reuses the games that have been played.
    """
    first, *_ = parsed = list(map(RunContext.from_json, contexts))
    runs: dict[str, list[Run]] = {}
    for arm, context in zip(json.loads(arms_json), parsed, strict=True):
        context.recipe()  # reading the recipe lets the run's models import its plug-ins
        runs.setdefault(arm, []).append(workspace_run(context.workspace, context.run))
    arms = with_players([Arm(*each) for each in runs.items()])
    folder = volume() / "sweeps" / first.run
    cores = first.resources.cores or first.cluster.tournament.cpus
    pool = Pool(arms, games, folder / MATCHES, cores=cores) if len(arms) > 1 else None
    results = save_and_log(folder, digest(first.run), first.recipe().name, arms, pool, failed=False)
    for line in results.statements:
        note(line)
    Path(output.path).parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(folder / PAGE, output.path)
    output.metadata["folder"] = str(folder)
