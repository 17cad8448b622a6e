import shutil
from itertools import islice

import pytest
from support import tracking
from support.commands import call

from keima import KeimaError
from keima.base.files import path_digest, read_json
from keima.data.store import GameStore
from keima.go.sgf import write_sgf
from keima.pipeline.workspace.retraining import retrain
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table
from keima.stages.verdict import Verdict

QUICK = "promote={model: club, player: policy, margin: 200, openings: 30, games_per_block: 6}"


def promote(root, *overrides, stages=()):
    recipe = prepare(root, overrides=[QUICK, *overrides])
    for stage in (*stages, "promote"):
        run_stage(root, recipe, stage)
    return Verdict.find(root / "out/promote")


def aliases():
    return {k: int(v) for k, v in tracking.client().get_registered_model("club").aliases.items()}


def test_no_recipe_promotes_unless_it_names_a_model():
    assert "promote" not in [stage.name for stage in stage_table(load_recipe("quick"))]
    stage = stage_table(load_recipe("zero-smoke", ["promote.model=club"]))[-2]
    assert (stage.name, stage.after) == ("promote", ("zero-3-3",))


def test_the_alias_moves_only_to_a_stronger_model(workspace, own_store):
    weak = promote(workspace, "promote.first_opponent=policy,from=shipped")
    assert weak.message.startswith("Refused: version 1 of club scored")
    assert aliases() == {}

    assert promote(workspace, "promote.first_opponent=null").is_champion  # it beats `random`
    start = ("ingest.size=9", "sl_policy={start: shipped, steps: 1, learning_rate: 1.0e-9}")
    stronger = promote(workspace, *start, stages=["sl-policy"])
    assert stronger.message.startswith("Promoted: version 2 of club")
    assert stronger.message.endswith("against version 1.")
    assert aliases() == {"champion": 2}
    assert read_json(workspace / "out/promote/metrics.json")["games"] < 60
    assert "already the champion" in promote(workspace).message

    call("models", "rollback", "club")
    assert promote(workspace).message == "Refused: version 2 of club was rolled back."
    assert aliases() == {"champion": 1}


def test_retraining_refuses_another_store_and_ignores_known_games(workspace, own_store, tmp_path):
    promote(workspace, "promote.openings=1")
    records = (write_sgf(game.record) for game in GameStore(workspace / "out/ingest/games"))
    (repeats := tmp_path / "repeats.sgf").write_text("".join(islice(records, 5)))
    before = [path_digest(workspace / name) for name in ("params.yaml", "data")]
    assert retrain(workspace, [repeats]) is None
    assert before == [path_digest(workspace / name) for name in ("params.yaml", "data")]

    tracking.client().delete_registered_model("club")
    with pytest.raises(KeimaError, match="lacks club, which this workspace trained"):
        retrain(workspace, [repeats])


def test_an_undecided_challenger_is_refused(workspace, own_store):
    verdict = promote(workspace, "promote.openings=2")
    assert verdict.message.endswith("in 4 games against random, which is too close to tell.")
    assert aliases() == {}


def test_a_zero_network_of_chess_challenges_too(piece_smoke, own_store, tmp_path):
    root = shutil.copytree(piece_smoke, tmp_path / "copy", symlinks=True)
    verdict = promote(root, "promote={player: 'zero,sims=2', openings: 1}")
    assert "in 2 games against random" in verdict.message


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("player=alphago", "fixed `sims=`"),
        ("player=policy,from=shipped", "is given each model in turn"),
        ("player=random", "is given each model in turn"),
        ("first_opponent=nobody", "no player 'nobody'"),
        ("stage=zero", "Name one of sl-policy"),
        ("stage=value", "policy does not play with value"),
        ("model=a/b", "promote.model cannot be"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_training(tmp_path, setting, message):
    with pytest.raises(KeimaError, match=message):
        prepare(tmp_path / "new", "smoke", overrides=[QUICK, f"promote.{setting}"])
    assert not (tmp_path / "new").exists()
