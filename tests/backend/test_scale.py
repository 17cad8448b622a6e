"""Sweeps, and the largest recipes."""

import csv
import json
import re
from collections import Counter

import pytest
from support.backend import SMALL_PODS, eventually

from keima.data.starter import starter_archive
from keima.kubeflow.submitting import cancel
from keima.models.registry import tags
from keima.stages.recipe import load_recipe, recipe_names
from keima.stages.table import reads_games, stage_table


def arms_of(backend):
    return [each for each in backend.runs() if not each.name.startswith("sweep-")]


def table_of_results(backend):
    return list(
        csv.DictReader(
            backend.on_volume(
                f"cat $(ls -t {backend.name}/sweeps/*/*.csv | head -n 1)"
            ).splitlines()
        )
    )


def test_a_sweep_of_twelve_runs_is_compared_and_a_failed_arm_stops_no_other(backend):
    unsharded = "--set=cluster={value_games: {shards: 1}, tournament: {shards: 1}}"
    options = (*backend.options(), *SMALL_PODS, unsharded, "--pairing-games=2")
    values = "--vary=search.mixing=0,0.25,0.5,1"
    sweep = backend.submit(*options, values, "--seeds=3", "--parallel=6")
    assert f"{sweep.name} finished, and compared its 12 runs." in backend.wait(sweep)
    assert len(table_of_results(backend)) == 4
    arms = arms_of(backend)
    assert [each.state for each in arms] == ["SUCCEEDED"] * 12
    assert len({json.dumps(each.fields["pipeline_version_reference"]) for each in arms}) == 1
    assert "seed=2 search.mixing=1.0" in [each.parameters["overrides"] for each in arms]
    parent, children = backend.tracked(sweep)
    assert (parent.info.status, set(children)) == ("FINISHED", {each.name for each in arms})
    trained = Counter(stage for each in arms for stage in backend.tracked(each)[1])
    assert (trained["ingest"], trained["sl-policy"], trained["tournament"]) == (1, 3, 12)

    rates = "--vary=value.learning_rate=1.0e+38,0.004"
    spoilt = backend.submit(*options, rates, "--seeds=1")
    assert "1 of its 2 runs failed" in backend.wait(spoilt, status=1).splitlines()[-1]
    assert [row["arm"] for row in table_of_results(backend)] == ["learning_rate=0.004"]
    assert backend.tracked(spoilt)[0].info.status == "FAILED"


def test_a_sweep_of_a_hundred_runs_starts_and_is_cancelled_whole(backend):
    widths = ",".join(str(8 + 4 * number) for number in range(20))
    values = f"--vary=sl_policy.network.width={widths}"
    sweep = backend.submit(*backend.options(), *SMALL_PODS, values, "--seeds=5", "--parallel=2")
    first = eventually(lambda: arms_of(backend))[0]
    eventually(lambda: backend.task_pods(first, "ingest"))
    assert "Run 1 of 100" in backend.keima("logs", sweep.name).stdout
    backend.keima("cancel", sweep.name)
    eventually(lambda: all(each.has_ended for each in backend.runs()))
    assert {backend.tracked(each)[0].info.status for each in (sweep, first)} == {"KILLED"}


def test_every_recipe_asks_for_its_first_stages_pods(backend):
    """A few runs are under way at a time, since each spends most of its time waiting.

    The starter games do not suit every recipe, so a run may fail once its first stage has begun.
    """
    backend.keima("upload", starter_archive(), f"--to={backend.name}-games")
    cases = [[name] for name in recipe_names()]
    cases.append(["zero-paper", "cluster.zero={nodes: 1, gpus: 1}", "generations=1000"])
    waiting, going = list(enumerate(cases)), []
    while waiting or going:
        if waiting and len(going) < 4:
            number, (name, *changes) = waiting.pop()
            recipe = load_recipe(name, changes)
            games = [f"--data={backend.name}-games"] if reads_games(recipe) else []
            options = (*backend.options(name, f"-{number}"), *games, "--no-check")
            options += tuple(f"--set={change}" for change in changes)
            going.append((backend.submit(*options), recipe, f"{backend.name}-{number}/"))
            continue
        for case in eventually(lambda: [each for each in going if has_asked(backend, *each)]):
            going.remove(case)
            if not (run := backend.latest(case[0])).has_ended:
                cancel(backend.cluster, run)
    eventually(lambda: all(each.has_ended for each in backend.runs()))
    outcomes = [backend.tracked(each)[0].data.tags[tags.OUTCOME] for each in backend.runs()]
    stopped = [each for each in outcomes if re.search(" was cancelled| failed in ingest", each)]
    assert (stopped, len(outcomes)) == (outcomes, len(cases))


def has_asked(backend, run, recipe, folder):
    """Whether the pods of the first stage's work exist: its task's, a worker's or a TrainJob's."""
    stage, has_ended = stage_table(recipe)[0].kind, backend.latest(run).has_ended
    if (nodes := recipe.cluster.nodes(stage)) > 1:
        found = sum(folder in json.dumps(pod) for pod in backend.ranks()) == nodes
    else:
        found = len(backend.task_pods(run, stage)) > recipe.cluster.workers(stage)
    if has_ended and not found:
        pytest.fail(backend.keima("logs", run.name).stdout)
    return found
