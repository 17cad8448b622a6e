from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from support import tracking
from support.commands import refusal, run
from support.games import make_store
from support.nodes import run_on_two_nodes

from keima.base.files import read_json, remove
from keima.go.record import Record
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare

EXACT = [
    "resources.precision=fp32",
    "sl_policy.network={trunk: plain, depth: 2}",
    *(f"{s}={{optimizer: sgd, learning_rate: 0.05, steps: 12}}" for s in ("sl_policy", "value")),
    # Three games leave one rank with more, and one game leaves it with none.
    "rl_policy={optimizer: sgd, learning_rate: 0.01, steps: 2, batch_size: 3, validation_games: 1}",
    "sl_policy.validation_positions=11",
]


def weights(folder):
    tensors = safetensors.numpy.load_file(folder / "model.safetensors")
    return np.concatenate([tensors[name].ravel() for name in sorted(tensors)])


@pytest.mark.parametrize(
    "stage",
    [
        "sl-policy",
        pytest.param("rl-policy", marks=[pytest.mark.slow, pytest.mark.ci]),
        pytest.param("value", marks=pytest.mark.slow),
    ],
)
def test_two_nodes_learn_what_one_process_learns(workspace, own_store, stage):
    recipe, out = prepare(workspace, overrides=EXACT), workspace / "out" / stage
    for each in dict.fromkeys(["sl-policy", stage]):
        run_stage(workspace, recipe, each)
    alone, curves = weights(out), pd.read_csv(out / "curves.csv").to_numpy()
    remove(workspace / "work")
    remove(out)

    run_on_two_nodes("--module", "keima", "stage", stage, "--workspace", workspace)
    assert weights(out) == pytest.approx(alone, abs=1e-5)
    assert pd.read_csv(out / "curves.csv").to_numpy() == pytest.approx(curves, 1e-3, nan_ok=True)

    # The bound means something only if training moves the weights by far more.
    idle = f"{stage.replace('-', '_')}.learning_rate=1.0e-12"
    run_stage(workspace, prepare(workspace, overrides=[idle]), stage)
    assert abs(weights(out) - alone).max() > 1e-3


@pytest.mark.slow
def test_ranks_and_their_workers_see_each_example_once_an_epoch(tmp_path):
    make_store(tmp_path / "games", [Record(9, 7.5, (number,)) for number in range(64)])
    run_on_two_nodes(Path(__file__).parents[1] / "support/numbered.py", tmp_path)
    (first, point), (second, _) = (read_json(tmp_path / f"rank-{rank}.json") for rank in (0, 1))
    epochs = np.hstack([first, second]).reshape(2, 64)
    assert (np.sort(epochs) == np.arange(64)).all()
    assert (epochs[0] != epochs[1]).sum() > 50
    assert (point["sum_of_11"], point["sum_of_1"]) == (66, 1)


@pytest.mark.slow
def test_two_devices_go_on_to_a_higher_step_limit_in_one_run(workspace, own_store):
    settings = ["resources.devices=2", "sl_policy={schedule: constant, evaluate_every: 5}"]
    for steps in (10, 20):
        prepare(workspace, overrides=[*settings, f"sl_policy.steps={steps}"])
        result = run("keima", "stage", "sl-policy", cwd=workspace)
    assert "resuming after step 10" in result.stderr
    (tracked,) = tracking.runs(stage="sl-policy")
    assert [step for step, _ in tracking.curve(tracked, "loss")] == [5, 10, 15, 20]
    assert tracked.data.params["sl_policy.steps"] == "10"
    assert tracked.data.tags["keima.now.sl_policy.steps"] == "20"
    assert len(list(workspace.glob("work/sl-policy-*/checkpoint.pt"))) == 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--set resources.devices=3", "batch_size is 64, which does not divide among 3 ranks"),
        ("--set seed=3", "only for resources"),
        ("--code 0123", "different code"),
    ],
)
def test_a_stage_refuses_before_it_starts(workspace, options, complaint):
    assert complaint in refusal("stage", "sl-policy", *options.split(), cwd=workspace)
    assert not (workspace / "work").exists()
