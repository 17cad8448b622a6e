"""The walk of docs/retraining.md, with the page's own recipe and commands, on real KGS months."""

import json
import re
import shlex
import signal
from pathlib import Path

import pytest
from support.bundle import bare_prediction
from support.commands import call, run, started, wait_for
from support.games import actions

from keima.base.files import path_digest, read_json
from keima.go import Game
from keima.models import load_model
from keima.stages.verdict import Verdict

PAGE = (Path(__file__).parents[2] / "docs/retraining.md").read_text()


def documented(start):
    """The arguments of the page's command that starts with these words."""
    (line,) = (line for line in PAGE.splitlines() if line.startswith(start))
    return shlex.split(line)


def champion():
    return json.loads(call("models", "show", "kgs", "--json").stdout)


@pytest.mark.slow
@pytest.mark.ci
def test_a_model_is_trained_refreshed_rolled_back_and_reproduced(
    public_data, own_store, tmp_path, monkeypatch
):
    (home := tmp_path / "first").mkdir()
    monkeypatch.chdir(home)
    Path("kgs").symlink_to(public_data / "kgs")
    recipe = re.search(r"```yaml\n(.*?)```", PAGE, re.DOTALL)[1]
    Path("monthly.yaml").write_text(recipe + "resources: {cores: 1}\n")

    assert "Promoted: version 1 of kgs" in run(*documented("keima run monthly --recipe")).stdout
    first, last = champion(), Verdict.find(Path("monthly/out/promote"))

    with started(*documented("keima retrain")) as killed:  # after its verdict, before its report
        wait_for(lambda: (Verdict.find(Path("monthly/out/promote")) or last).version == 2, 600)
        wait_for(lambda: not Path("monthly/out/report").exists())
    assert killed.returncode == -signal.SIGKILL
    (line,) = run(*documented("keima retrain")).stdout.splitlines()
    assert re.fullmatch(r"Promoted: version 2 of kgs .* against version 1\.", line)
    second = champion()
    assert second["summary"]["started_from"] == "models:/kgs/1"
    assert second["test_set"] == first["test_set"] != ""
    assert second["archives"] == [*first["archives"], "added-games/1/KGS-2016_03-19-895-.tar.gz"]
    table = read_json(Path("monthly/out/report/metrics.json"))["before_after"]["cross_entropy"]
    assert table["before"] == pytest.approx(
        first["summary"]["metrics"]["test.cross_entropy"], abs=1e-3
    )
    assert table["change_low"] < table["change"] < table["change_high"] < 0

    before = path_digest(Path("monthly/dvc.lock"))
    assert run(*documented("keima retrain")).stdout == "Nothing to do: there are no new games.\n"
    assert path_digest(Path("monthly/dvc.lock")) == before

    assert "Refused: version 3 of kgs" in run(*documented("keima run monthly --set")).stdout
    assert champion()["summary"]["version"] == 2
    call(*documented("keima models rollback")[1:])
    assert [move["version"] for move in champion()["history"]] == [1, 2, 1]

    (empty := tmp_path / "empty").mkdir()
    monkeypatch.chdir(empty)
    home.rename(tmp_path / "gone")
    for command in ("keima pull", "keima export"):
        assert "warning" not in call(*documented(command)[1:]).stderr
    served = bare_prediction("bundle", "Q16", "D4")
    own = load_model("models:/kgs@champion").predict([Game(19).after(actions("Q16 D4", 19))])
    assert (served["move"], served["value"]) == (own.move[0], pytest.approx(own.value[0], abs=1e-3))

    weights = Path("again/out/policy-value/model.safetensors")
    weights.unlink()
    run(*documented("keima run again"))
    assert path_digest(weights) == first["summary"]["weights"]
    assert len(json.loads(call("models", "list", "kgs", "--json").stdout)) == 3
