"""Every trainer can start from a pretrained model, a folder or an MLflow model."""

import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import load_file
from support import tracking
from support.commands import call

from keima.base.files import path_digest
from keima.models.resolve import SHIPPED_POLICY_VALUE, shipped_models
from keima.networks.model_files import WEIGHTS, describe
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare
from keima.stages.recipe import PARAMS

ONE_SMALL_STEP = "steps: 1, learning_rate: 0.000001, weight_decay: 0"


def assert_started_from(model, start):
    before, after = (load_file(folder / WEIGHTS) for folder in (start, model))
    assert before.keys() == after.keys()
    for name in (name for name in before if ".running_" not in name and "num_batches" not in name):
        np.testing.assert_allclose(after[name], before[name], atol=1e-3, err_msg=name)
    assert describe(model).start == path_digest(start)


@pytest.mark.parametrize("stage", ["sl-policy", "rollout-policy", "rl-policy", "value"])
def test_a_trainer_goes_on_from_the_pretrained_model(workspace, stage):
    change = f"{stage.replace('-', '_')}={{start: shipped, {ONE_SMALL_STEP}}}"
    run_stage(workspace, prepare(workspace, overrides=[change, "ingest.size=9"]), stage)
    assert_started_from(workspace / "out" / stage, shipped_models(9) / stage)


@pytest.mark.parametrize(
    "uri", ["models:/smoke-sl-policy/1", "models:/smoke-sl-policy@x", "runs:/"]
)
def test_a_trainer_goes_on_from_a_registered_model(workspace, uri):
    tracking.client().set_registered_model_alias("smoke-sl-policy", "x", "1")
    uri += tracking.client().get_model_version("smoke-sl-policy", "1").run_id * (uri == "runs:/")
    change = f"sl_policy={{start: '{uri}', {ONE_SMALL_STEP}}}"
    run_stage(workspace, prepare(workspace, overrides=[change]), "sl-policy")
    (fetched,) = (pin.with_suffix("") for pin in workspace.glob("mlflow-models/*.dvc"))
    assert_started_from(workspace / "out/sl-policy", fetched)
    assert str(fetched.relative_to(workspace)) in (workspace / "dvc.yaml").read_text()


def test_zero_takes_the_network_for_any_board_further(tmp_path):
    changes = [
        "zero={start: shipped, size: 5, search: {simulations: 4, score_weight: 0.1}}",
        f"zero={{self_play: {{games: 2}}, gate: {{games: 0}}, training: {{{ONE_SMALL_STEP}}}}}",
        "generations=1",
        "resources.cores=1",
    ]
    run_stage(tmp_path, prepare(tmp_path, "zero-smoke", overrides=changes), "zero-1-1")
    assert_started_from(tmp_path / "out/zero-1-1", SHIPPED_POLICY_VALUE)
    assert json.loads((tmp_path / "out/zero-1-1/metrics.json").read_text())["generation"] == 1


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ("rl_policy.baseline=out/value", "Copy it to another folder"),
        ("value.start=./out/../out/value", "Copy it to another folder"),
        ("rl_policy.baseline=nowhere", "There is no folder"),
        ("sl_policy.start=src", "is not a model"),
        ("rl_policy.baseline=data", "is not a model"),
        (f"value.start={shipped_models(9) / 'sl-policy'}", "holds a policy model"),
        ("sl_policy.start=sl", "Write scratch, shipped, a folder or an MLflow model"),
        ("sl_policy.start=shipped", "only if ingest.size is 9 or 19"),
        ("value.start=models:/smoke-value/999", "MLflow has no model"),
    ],
)
def test_a_bad_model_is_refused_before_anything_changes(workspace, change, remedy):
    before = [(workspace / name).read_bytes() for name in (PARAMS, "dvc.yaml")]
    assert remedy in call("init", "--set", change, cwd=workspace, status=2).stderr
    assert [(workspace / name).read_bytes() for name in (PARAMS, "dvc.yaml")] == before


def test_a_copy_in_the_workspace_is_a_dependency(workspace):
    shutil.copytree(workspace / "out/value", workspace / "first value")
    call("init", "--set", "rl_policy.baseline=first value", cwd=workspace)
    assert "first value" in (workspace / "dvc.yaml").read_text()
