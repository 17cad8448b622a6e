import shutil

import pytest
from support import tracking
from support.commands import call, run

from keima.base.files import path_digest
from keima.models.resolve import shipped_models
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare, read_recipe

SHORT = "steps: 3, warmup_steps: 1, schedule: constant, test_positions: 10"


def weights(root):
    return path_digest(root / "out/sl-policy/model.safetensors")


def train(root, *overrides):
    run_stage(root, prepare(root, overrides=overrides), "sl-policy")
    return weights(root)


def retrained(root):
    shutil.rmtree(root / "out")
    run_stage(root, prepare(root), "ingest")
    return train(root)


def test_a_version_trains_again_when_its_workspace_and_its_start_are_gone(
    workspace, own_store, tmp_path
):
    start = shutil.copytree(shipped_models(9) / "sl-policy", tmp_path / "start")
    first = train(workspace, f"sl_policy={{start: '{start}', {SHORT}}}")
    assert train(workspace, "sl_policy.steps=5") != first  # the same MLflow run trains on
    for folder in (workspace, start):
        shutil.rmtree(folder)

    call("pull", "models:/smoke-sl-policy/1", copy := tmp_path / "copy")
    assert read_recipe(copy).sl_policy.steps == 3
    assert weights(copy) == first
    assert retrained(copy) == first
    assert len(tracking.client().search_model_versions("name = 'smoke-sl-policy'")) == 2


def test_another_start_at_the_same_path_is_another_run(workspace, own_store, tmp_path):
    for name in ("sl-policy", "rl-policy"):
        start = shutil.copytree(shipped_models(9) / name, tmp_path / "start", dirs_exist_ok=True)
        train(workspace, f"sl_policy={{start: '{start}', {SHORT}}}")
    assert (
        len({each.data.tags["mlflow.parentRunId"] for each in tracking.runs(stage="sl-policy")})
        == 2
    )


def test_games_that_this_machine_lacks_come_from_a_remote(workspace, own_store, tmp_path):
    train(workspace, f"sl_policy={{{SHORT}}}")
    shutil.rmtree(own_store / "inputs")
    name, copy = tracking.runs()[0].info.run_name, tmp_path / "copy"
    assert "lacks 1 of the run's archives" in call("pull", name, copy, status=2).stderr
    assert not copy.exists()

    run("dvc", "remote", "add", "-d", "store", tmp_path / "remote", cwd=workspace)
    run("dvc", "push", "data.dvc", cwd=workspace)
    call("pull", name, copy, "--remote", tmp_path / "remote")
    assert path_digest(copy / "data") == path_digest(workspace / "data")


@pytest.mark.slow
def test_a_run_is_found_behind_a_thousand_others(workspace, own_store, tmp_path):
    trained, client = train(workspace, f"sl_policy={{{SHORT}}}"), tracking.client()
    parent = tracking.runs()[0].info
    for number in range(1001):
        client.create_run(parent.experiment_id, tags={"keima.pipeline": f"other {number}"})
    call("pull", parent.run_name, tmp_path / "copy")
    assert weights(tmp_path / "copy") == trained
