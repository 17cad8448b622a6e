"""A stage that learns nothing says so everywhere."""

import math

import pytest
import torch
from support import tracking
from support.networks import ONE_CORE

from keima.base.files import read_json, write_json
from keima.models.resolve import shipped_models
from keima.networks.hardware import Hardware
from keima.networks.networks import PolicyNetwork
from keima.networks.torch_backend import network_evaluator
from keima.pipeline.tracking.client import deliver
from keima.pipeline.tracking.outbox import Address, Outbox
from keima.pipeline.tracking.runs import StageRun
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare
from keima.stages.baselines import warning, warnings
from keima.stages.recipe import load_recipe
from keima.stages.rl_policy import rl_against_sl
from keima.stages.table import stage_table


@pytest.mark.usefixtures("own_store")
def test_a_collapsed_value_network_is_flagged(workspace, capsys):
    recipe = prepare(workspace, overrides=["value.learning_rate=5"])
    for stage in ("value", "report"):
        run_stage(workspace, recipe, stage)
    error = read_json(workspace / "out/value/metrics.json")["test"]["mse"]
    text = f"value is no better than its baseline: its error is {error:.2f}"
    (version,) = tracking.client().search_model_versions("name = 'smoke-value'")
    (parent,) = (each for each in tracking.runs() if "keima.pipeline" in each.data.tags)
    assert text in " ".join(capsys.readouterr().err.split())
    assert text in (workspace / "out/report/index.html").read_text()
    for tags in (version.tags, parent.data.tags, tracking.runs(stage="value")[0].data.tags):
        assert text in tags["keima.warning"]


@pytest.mark.usefixtures("own_store")
def test_a_run_that_is_taken_further_and_recovers_loses_its_flag(tmp_path):
    address = Address(tag="keima.stage_key", key="1", name="value", tags={"keima.stage": "value"})
    outbox, stage = Outbox(tmp_path), stage_table(load_recipe("smoke"))[0]
    for text in ("no better", ""):
        StageRun(outbox, address, stage, load_recipe("smoke"), "").finish(
            {"loss": math.nan}, tmp_path, text
        )
        outbox.empty(deliver)
        (run,) = tracking.runs()
        assert run.data.tags.get("keima.warning") == (text or None)
        assert math.isnan(run.data.metrics["loss"])


@pytest.mark.parametrize(
    ("good", "bad"),
    [
        ({"test": {"top1": 0.1}}, {"test": {"top1": 0.02}}),
        ({"test": {"mse": 0.9, "constant_mse": 1}}, {"test": {"mse": 1, "constant_mse": 1}}),
        ({"test": {"top1": 0.4, "winner": 0.7}}, {"test": {"top1": 0.4, "winner": 0.5}}),
        (
            {"sampling": {"win_rate": 0.55, "low": 0.52, "high": 0.58}},
            {"sampling": {"win_rate": 0.55, "low": 0.45, "high": 0.65}},
        ),
        ({"top_move": {"win_rate": 0.55}}, {"top_move": {"win_rate": 0.5}}),
        ({"generation": 3, "best_generation": 1}, {"generation": 3, "best_generation": 0}),
    ],
)
def test_each_kind_of_stage_has_a_baseline(tmp_path, good, bad):
    (tmp_path / "model.json").symlink_to(shipped_models(9) / "sl-policy/model.json")
    for metrics in (good, bad):
        write_json(tmp_path / "metrics.json", metrics)
        assert bool(warning("stage", tmp_path)) == (metrics is bad)


def test_a_later_block_that_passes_a_gate_clears_the_loop(tmp_path):
    blocks = {name: tmp_path / name for name in ("zero-1-2", "zero-3-4")}
    for (name, out), best in zip(blocks.items(), (0, 3), strict=True):
        out.mkdir()
        write_json(out / "metrics.json", {"generation": int(name[-1]), "best_generation": best})
    assert warnings(blocks) == []
    assert "passed the gate" in warnings({"zero-1-2": blocks["zero-1-2"]})[0]


def _against_sl(folder, stage, sharpening, openings):
    """Play a pretrained policy, with its logits multiplied, and write the stage's metrics."""
    rl, sl = (PolicyNetwork.load(shipped_models(9) / name) for name in (stage, "sl-policy"))
    with torch.no_grad():
        rl.head.weight *= sharpening
        rl.point_bias *= sharpening
    evaluators = (network_evaluator(each, Hardware.choose(ONE_CORE)) for each in (rl, sl))
    write_json(folder / "metrics.json", metrics := rl_against_sl(*evaluators, 7.5, openings, 0))
    return metrics


def test_a_sharpened_copy_of_sl_has_learnt_nothing(tmp_path):
    plain, sharpened = (_against_sl(tmp_path, "sl-policy", factor, 20) for factor in (1, 4))
    assert plain["sampling"].pop("rl_temperature") == pytest.approx(1, rel=1e-3)
    assert sharpened["sampling"].pop("rl_temperature") == pytest.approx(4, rel=1e-3)
    assert sharpened == plain
    assert sharpened["top_move"]["win_rate"] == 0.5
    assert "against the SL policy, which could be luck" in warning("rl-policy", tmp_path)


def test_the_pretrained_rl_policy_has_learnt_something(tmp_path):
    _against_sl(tmp_path, "rl-policy", 1, 100)
    assert warning("rl-policy", tmp_path) == ""
