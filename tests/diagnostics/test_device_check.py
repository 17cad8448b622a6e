import json
import sys

import pytest
from support.commands import call, refusal, run

from keima.networks.torch_backend import TorchBackend
from keima.pipeline.diagnostics import device_check
from keima.pipeline.diagnostics.device_check import DeviceCheck
from keima.stages.recipe import load_recipe

WITHOUT_TRACKING = """
import sys
sys.modules.update(dict.fromkeys(["dvc", "mlflow", "kfp", "platformdirs", "requests"]))
from keima.frontends.cli.main import main
main()
"""
SMALL = ["resources={device: cpu, cores: 1}", "sl_policy.network={depth: 1, width: 16}"]


@pytest.mark.parametrize(
    "changes",
    [SMALL, pytest.param(["resources.cores=2"], marks=pytest.mark.slow)],
    ids=["small", "quick"],
)
def test_the_check_passes_on_the_cpu_without_dvc_and_mlflow(tmp_path, changes):
    options = ["--device", "cpu", "--check", "--seconds=0.05", "--json"]
    options += [f"--set={change}" for change in changes]
    result = run(sys.executable, "-c", WITHOUT_TRACKING, "bench", *options, cwd=tmp_path)
    found = json.loads(result.stdout)
    assert [check["state"] for check in found["checks"]] == ["ok"] * 10
    assert sum("the loss fell" in check["text"] for check in found["checks"]) == 5
    assert len(found["paces"]) == 7
    assert all(pace["positions"] > 0 and pace["bare"] > 0 for pace in found["paces"])
    assert list(tmp_path.iterdir()) == []


def test_a_trainer_that_does_not_learn_fails_the_check(tmp_path):
    recipe = load_recipe("smoke", [*SMALL, "sl_policy={optimizer: sgd, learning_rate: 1.0e+30}"])
    ((name, state),) = [(c.name, c.state) for c in DeviceCheck(recipe, tmp_path).run()]
    assert (name, state) == ("sl-policy", "problem")


@pytest.mark.slow
def test_a_device_that_computes_otherwise_fails_the_check(tmp_path, monkeypatch):
    class Mirrored(TorchBackend):
        def forward(self, planes):
            return super().forward(planes.flip(3))

    monkeypatch.setattr(device_check, "TorchBackend", Mirrored)
    *_, last = DeviceCheck(load_recipe("smoke", SMALL), tmp_path).run()
    assert (last.name, last.state) == ("agreement", "problem")


def test_options_that_would_be_ignored_are_refused():
    assert "Add --check" in refusal("bench", "--device", "cpu")
    assert "device cannot be 'tpu'" in call("bench", "--check", "--device=tpu", status=2).stderr


def test_a_store_of_another_board_is_refused(smoke):
    assert "These games are 9x9" in refusal("bench", "--games", smoke / "out/ingest")
