import json
import shutil
from pathlib import Path

import pytest
from support.commands import run, stages_run, stale_stages

from keima.base.files import read_json
from keima.config.recipe import load_recipe, to_yaml
from keima.stages.table import stage_table
from keima.workspace import dvc
from keima.workspace.code import Sources

STAGES = stage_table(load_recipe("quick"))
EVERY_STAGE = {stage.name for stage in STAGES}


def test_the_checkout_is_a_quick_workspace():
    checkout = Path(__file__).parents[2]

    def committed(name):
        return run("git", "show", f":{name}", cwd=checkout).stdout

    assert committed("dvc.yaml") == dvc.graph(STAGES)
    assert committed("params.yaml") == to_yaml(load_recipe("quick"))


def test_a_second_repro_and_a_resource_setting_rerun_nothing(workspace):
    run("keima", "init", workspace, "--set", "resources.cores=2")
    result = run("dvc", "repro", cwd=workspace)
    assert stages_run(result.stdout) == []
    assert "up to date" in result.stdout


def test_a_longer_match_reruns_only_the_tournament_and_the_report(longer_match, shared, smoke):
    assert stages_run((shared / "longer.txt").read_text()) == ["tournament", "report"]
    before, after = (read_json(w / "out/tournament/metrics.json") for w in (smoke, longer_match))
    assert after["games"] == 2 * before["games"]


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
    assert stale_stages(workspace) == set()

    with (workspace / "src/native/go/board.cpp").open("a") as file:
        file.write("// an edit\n")
    run("dvc", "repro", "code", cwd=workspace)
    assert stale_stages(workspace) == EVERY_STAGE


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("native/search/tree.cpp", {"tournament", "report"}),
        ("keima/search/batched.py", {"tournament", "report"}),
        ("keima/training/reinforce.py", {"rl-policy"}),
        ("keima/training/fit.py", {"sl-policy", "rollout-policy", "rl-policy", "value"}),
        ("keima/report/page.html", {"report"}),
        ("keima/cli/evaluate.py", set()),
    ],
)
def test_a_source_file_concerns_only_the_stages_that_use_it(file, stages):
    sources = Sources()
    assert {s.name for s in STAGES if f"  {file}\n" in sources.listing(s)} == stages


@pytest.mark.parametrize("stage", [STAGES[0], STAGES[-2]], ids=lambda stage: stage.name)
def test_a_listing_holds_every_module_that_python_loads(stage):
    script = (
        f"import sys, {stage.module}\n"
        "print(*(m.__file__ for name, m in sys.modules.items() if name.startswith('keima.')))"
    )
    files = [Path(f) for f in run("python", "-c", script).stdout.split() if f.endswith(".py")]
    package, listing = Sources().roots["keima"], Sources().listing(stage)
    assert len(files) > 10
    assert [f for f in files if f"  keima/{f.relative_to(package)}\n" not in listing] == []
