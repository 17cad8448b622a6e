import shutil
import sys
from pathlib import Path

import pytest
import yaml
from support import tracking
from support.commands import call, run

from keima.base.files import read_json, write_json
from keima.models.resolve import SHIPPED_POLICY_VALUE

RECIPE = """
extends: finetune
ownership: {rollouts: 1}
policy_value: {start: "models:/club@champion", steps: 30, batch_size: 32, learning_rate: 0.5,
               warmup_steps: 1, evaluate_every: 30, validation_positions: 100, test_positions: 500}
search: {simulations: 1}
tournament: {openings: 1}
promote: {model: club, player: policy, margin: 200}
resources: {cores: 1}
"""


@pytest.mark.slow
def test_a_kubeflow_run_pins_the_champion_and_refuses_a_spoilt_challenger(tmp_path, monkeypatch):
    monkeypatch.setenv("KEIMA_HOME", str(tmp_path / "home"))
    nine = shutil.copytree(SHIPPED_POLICY_VALUE, tmp_path / "nine")  # for the starter games' board
    write_json(nine / "model.json", read_json(nine / "model.json") | {"size": 9})
    call("models", "promote", "club", nine)
    (tmp_path / "recipe.yaml").write_text(RECIPE)
    options = ("--recipe", tmp_path / "recipe.yaml", "--volume", tmp_path / "volume")
    run(sys.executable, "-m", "pipelines", "local", *options, cwd=Path(__file__).parents[2])

    (root,) = (file.parent for file in tmp_path.glob("volume/runs/*/params.yaml"))
    recipe = yaml.safe_load((root / "params.yaml").read_text())
    assert recipe["policy_value"]["start"] == "models:/club/1"
    verdict = read_json(root / "out/promote/verdict.json")["message"]
    assert verdict.startswith("Refused: version 2 of club")
    assert verdict in (root / "out/report/index.html").read_text()
    assert read_json(root / "out/report/metrics.json")["before_after"]["top1"]["change_high"] < 0
    assert int(tracking.client().get_registered_model("club").aliases["champion"]) == 1
    assert "Started from  models:/club/1" in call("models", "show", "club/2").stdout
