import json
import shutil
from pathlib import Path

import pytest
from support.commands import run, stages_run, stale_stages

from keima import KeimaError
from keima.base.files import read_json
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.graph import graph
from keima.pipeline.workspace.scaffold import prepare
from keima.stages.recipe import load_recipe, to_yaml
from keima.stages.table import stage_table

STAGES = stage_table(load_recipe("quick"))
EVERY_STAGE = {stage.name for stage in STAGES}


def test_the_checkout_is_a_quick_workspace():
    checkout = Path(__file__).parents[2]

    def committed(name):
        return run("git", "show", f":{name}", cwd=checkout).stdout

    assert committed("dvc.yaml") == graph(STAGES, has_sources=True)
    assert committed("params.yaml") == to_yaml(load_recipe("quick"))


@pytest.mark.slow
def test_a_second_repro_and_a_resource_setting_rerun_nothing(workspace):
    run("keima", "init", workspace, "--set", "resources.cores=2")
    result = run("dvc", "repro", cwd=workspace)
    assert stages_run(result.stdout) == ["code"]


def test_a_longer_match_reruns_only_the_tournament_and_the_report(longer_match, shared, smoke):
    assert stages_run((shared / "longer.txt").read_text()) == ["code", "tournament", "report"]
    before, after = (read_json(w / "out/tournament/metrics.json") for w in (smoke, longer_match))
    assert after["games"] == 2 * before["games"]


@pytest.mark.slow
def test_dvc_compares_metrics_and_draws_plots(longer_match, smoke, tmp_path):
    diff = json.loads(run("dvc", "metrics", "diff", "--json", cwd=longer_match).stdout)
    changes = diff["out/report/metrics.json"]
    before, after = (read_json(w / "out/report/metrics.json") for w in (smoke, longer_match))
    assert all(name.startswith("elo.") for name in changes)
    assert changes["elo.rvp"]["old"] == before["elo"]["rvp"]
    assert changes["elo.rvp"]["new"] == after["elo"]["rvp"]
    run("dvc", "plots", "show", "--out", tmp_path, cwd=longer_match)
    assert "win_rate_against_sl" in (tmp_path / "index.html").read_text()


def test_dvc_notices_an_edit_to_the_rules_but_not_bytecode(workspace):
    for name, folder in Sources().roots.items():
        (workspace / "src" / name).unlink()
        shutil.copytree(folder, workspace / "src" / name)
    (workspace / "src/keima/__pycache__").mkdir(exist_ok=True)
    (workspace / "src/keima/__pycache__/new.pyc").write_text("")
    prepare(workspace, overrides=["resources.cores=2"])
    run("dvc", "repro", "code", cwd=workspace)
    assert stale_stages(workspace) == set()

    with (workspace / "src/native/go/board.cpp").open("a") as file:
        file.write("int an_edit;\n")
    run("dvc", "repro", "code", cwd=workspace)
    assert stale_stages(workspace) == EVERY_STAGE


def test_an_error_of_dvc_itself_is_one_line(workspace):
    (workspace / "dvc.yaml").write_text("stages: [")
    with pytest.raises(KeimaError, match=r"`dvc status` failed: .*dvc\.yaml"):
        dvc.reproduce(workspace)


def test_a_relative_remote_is_found_from_the_workspace(workspace, tmp_path):
    dvc.set_remote(workspace, "../remote")
    assert dvc.read_pin(workspace / "data.dvc")[1] == str(tmp_path.resolve() / "remote")
