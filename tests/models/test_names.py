"""A model's name means one thing in every command, and the model brings its search settings."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from support.commands import call

from keima import KeimaError
from keima.go import BLACK, Game
from keima.go.match_state import MatchState
from keima.models import load_model
from keima.models.loading import Placement, load_evaluator
from keima.models.resolve import PRETRAINED, SHIPPED_POLICY_VALUE, SHIPPED_ZERO, shipped_models
from keima.pipeline.workspace.models import locate, outside_models, with_models_of_runs
from keima.players.parsing import parse_player
from keima.stages.recipe import load_recipe

ONE_KOMI_ZERO = Path(__file__).parents[1] / "formats/stored/release-8f7ff7f/zero-9x9"


def start_of(root, recipe, setting):
    pinned = with_models_of_runs(root, load_recipe(recipe, [setting]))
    (folder,) = outside_models(pinned).values()
    return locate(root, folder)


@pytest.mark.parametrize(
    ("name", "folder"),
    [
        ("shipped", SHIPPED_POLICY_VALUE),
        ("shipped/policy-value", SHIPPED_POLICY_VALUE),
        ("shipped/zero-9x9", SHIPPED_ZERO),
        ("ZERO_RUN", "out/zero-3-3"),
        ("ZERO_RUN/out", "out/zero-3-3"),
    ],
)
def test_a_name_is_one_network_everywhere(name, folder, zero_smoke, tmp_path):
    name = name.replace("ZERO_RUN", str(zero_smoke))
    found = {
        load_model(name).folder,
        parse_player(f"zero,from={name}").model.folder,
        parse_player(f"alphago,from={name}").model.folder,
        start_of(tmp_path, "zero-smoke", f"zero.start={name}"),
    }
    assert found == {zero_smoke / folder}


def test_one_of_the_papers_networks_is_named_alike_and_plays_with_the_others(smoke, tmp_path):
    name, folder = "shipped/9x9/value", shipped_models(9) / "value"
    assert load_model(name).folder == start_of(tmp_path, "smoke", f"value.start={name}") == folder
    assert parse_player(f"alphago,from={name}").model.folder == folder.parent
    assert parse_player("policy,from=shipped/9x9/rl-policy").settings.priors == "rl"
    assert start_of(tmp_path, "smoke", f"sl_policy.start={smoke}") == smoke / "out/sl-policy"
    with pytest.raises(KeimaError, match="holds several models"):
        load_model(smoke)
    with pytest.raises(KeimaError, match="cannot play alone"):
        parse_player(f"alphago,from={shutil.copytree(folder, tmp_path / 'value')}")


def test_a_copy_of_a_model_has_its_search_settings(tmp_path):
    copy = shutil.copytree(SHIPPED_POLICY_VALUE, tmp_path / "copy")
    settings = parse_player(f"alphago,from={copy}").settings
    assert settings == parse_player("alphago").settings
    assert settings.lower_bound > 0
    (copy / "search.yaml").write_text("search: [")
    with pytest.raises(KeimaError, match=r"search\.yaml is damaged"):
        parse_player(f"alphago,from={copy}")


def test_a_search_setting_never_changes_the_networks():
    for key in ("mixing=0.5", "reply_share=0.5", "exploration=2"):
        assert parse_player(f"alphago,{key}", size=9).model.folder == SHIPPED_POLICY_VALUE
    assert parse_player("alphago,mixing=0.25").settings.search().mixing == 0.25
    for key in ("prior_temperature=1", "expansion_threshold=1"):
        with pytest.raises(KeimaError, match="add uses= for the paper's networks"):
            parse_player(f"alphago,{key}")
    for key in ("uses=rvp", "priors=rl"):
        assert parse_player(f"alphago,{key}", size=9).model.folder == shipped_models(9)


@pytest.mark.parametrize(
    ("short", "long"),
    [("rvp", "alphago,uses=rvp"), ("r", "alphago,uses=r"), ("rl", "policy,priors=rl")],
)
def test_a_recipes_name_for_a_player_works_in_commands(short, long):
    assert parse_player(f"{short},name=x", size=9) == parse_player(f"{long},name=x", size=9)


def test_a_command_says_which_model_it_loaded(smoke, tmp_path):
    (game := tmp_path / "game.sgf").write_text("(;SZ[9]KM[7.5];B[ee];W[cc])")
    for number, (cwd, model) in enumerate([(smoke, "out"), (tmp_path, "shipped/policy-value")]):
        player = f"alphago,sims=2,threads=1,name=reviewer {number}"
        result = call("review", game, "--player", player, cwd=cwd)
        assert f"reviewer {number} uses the model {model}." in result.stderr
        assert f"with the model {model}" in game.with_suffix(".html").read_text()


def test_a_retrained_model_is_loaded_again(tmp_path):
    folder = shutil.copytree(shipped_models(9) / "sl-policy", tmp_path / "model")
    before = load_model(folder).predict([Game(9)]).policy
    shutil.copytree(shipped_models(9) / "rl-policy", folder, dirs_exist_ok=True)
    after = load_model(folder).predict([Game(9)]).policy
    assert not np.allclose(before, after)
    assert np.array_equal(after, load_model("shipped/9x9/rl-policy").predict([Game(9)]).policy)


@pytest.mark.parametrize("name", ["shipped/9x9/value", ONE_KOMI_ZERO])
def test_a_network_for_one_komi_refuses_other_games(name):
    model = load_model(name)
    assert abs(model.predict([Game(9, 7.5)]).value[0]) < 1
    with pytest.raises(KeimaError, match=r"a game has komi 0\.5"):
        model.predict([Game(9, 7.5), Game(9, 0.5)])
    handicap = MatchState(9, 7.5, "tromp-taylor").with_handicap([20, 60])
    with pytest.raises(KeimaError, match="a game has a handicap"):
        model.predict([handicap.game(BLACK)])


@pytest.mark.parametrize("precision", ["auto", "fp32", "bf16"])
@pytest.mark.parametrize("name", ["policy-value", "9x9/sl-policy", "9x9/value"])
@pytest.mark.parametrize(
    "change", [{"depth": 2}, {"depth": 20}, {"width": 16}, {"batch_norm": True}, {"planes": 33}]
)
def test_every_backend_refuses_a_description_that_misfits(tmp_path, name, change, precision):
    folder = shutil.copytree(PRETRAINED / name, tmp_path / "model")
    description = json.loads((folder / "model.json").read_text())
    description["architecture"] |= change
    (folder / "model.json").write_text(json.dumps(description))
    with pytest.raises(KeimaError, match="is damaged"):
        load_evaluator(folder, Placement("cpu", precision=precision))


def test_naming_the_sl_policy_plays_it_whatever_the_runs_priors(tmp_path):
    models = shutil.copytree(shipped_models(9), tmp_path / "models")
    (models / "params.yaml").write_text("search: {priors: rl}")
    names = (models, models / "sl-policy")
    assert [parse_player(f"alphago,from={name}").settings.priors for name in names] == ["rl", "sl"]


@pytest.mark.parametrize(
    ("recipe", "change", "complaint"),
    [
        ("distil", "search.exploration=3", "search settings of its own"),
        ("smoke", "{simulations: 5}", "no key 'simulations'"),
        ("smoke", "{rollout_workers: many}", "rollout_workers cannot be"),
    ],
)
def test_a_recipe_refuses_a_search_setting_that_no_player_would_use(recipe, change, complaint):
    if recipe == "smoke":
        players = f"players: [distributed, r], player_settings: {{distributed: {change}}}"
        change = f"tournament={{{players}}}"
    with pytest.raises(KeimaError, match=complaint):
        load_recipe(recipe, [change])


def test_a_plug_in_takes_the_pretrained_models_of_the_board(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "examples")
    monkeypatch.setenv("KEIMA_PLUGINS", "")
    assert parse_player("own_player:Shortlist").on_board(9).model.folder == shipped_models(9)
