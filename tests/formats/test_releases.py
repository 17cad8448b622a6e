"""Both promises, against what each release recorded of itself. See support/release.py."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from support import release
from support.commands import run

from keima.arena.standings import Standings
from keima.base.files import read_json
from keima.data.store import GameStore
from keima.go import BLACK, Game
from keima.go.match_state import MatchState
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare, read_recipe
from keima.players.parsing import parse_player
from keima.players.variants import Models
from keima.training.checkpoints import Checkpoint

pytestmark = pytest.mark.parametrize(
    "stored", sorted(Path(__file__).with_name("stored").glob("release-*")), ids=lambda p: p.name
)


@pytest.fixture
def old(stored, tmp_path):
    shutil.unpack_archive(stored / "workspace.tar.xz", tmp_path / "old", filter="data")
    return tmp_path / "old"


def test_every_command_flag_setting_and_documented_name_is_still_there(stored):
    today = release.surface()
    for name, parts in read_json(stored / "surface.json").items():
        assert set(parts) <= set(today[name]), name


def test_seeded_searches_and_games_are_the_same(stored, monkeypatch):
    monkeypatch.setenv("KEIMA_PRECISION", "fp32")
    games = read_json(stored / "games.json")
    games.pop("engine zero", None)  # that player ignored its recipe's search
    assert release.seeded_games() == games


def test_its_workspace_opens_whole(old):
    recipe, out = prepare(old), old / "out"
    assert (recipe.name, recipe.resources.cores) == ("smoke", 1)
    for stage, count in (("ingest", 2117), ("value-games", 60)):
        games = list(GameStore(out / stage / "games"))
        assert sum(game.record.replay().turn > 0 for game in games) == count
    assert Standings.load(out / "tournament").games == len(list(out.glob("tournament/sgf/*")))
    assert Checkpoint.load(*old.glob("work/sl-policy-*/checkpoint.pt")).step == 60
    game = Game(9)
    for name in ("rvp", "rl"):
        player = Models(out).player(name, recipe.search)
        game.play(*player.choose([game], [np.random.default_rng(0)]))
    assert (game.turn, game.passes) == (2, 0)
    states = json.loads(run("keima", "status", old, "--json").stdout)["stages"]
    assert not [
        why for each in states for why in each["reasons"] if "out/" in why or " was " in why
    ]


def test_its_match_opens_and_is_kept_apart_from_new_games(old):
    files = {file: file.read_bytes() for file in old.glob("match/**/*.*")}
    standings = Standings.load(old / "match")
    assert standings.games == len(list(old.glob("match/sgf/*"))) == 2
    players = [player["name"] for player in read_json(old / "match/event.json")["players"]]
    options = ("--games=2", "--workers=1", "--out=match", "--json")
    result = run("keima", "match", *players, *options, cwd=old)
    assert "match keeps its games of other code" in result.stderr
    assert Standings.load(old / json.loads(result.stdout)["folder"]).games == 2
    assert files == {file: file.read_bytes() for file in files}


@pytest.mark.parametrize("stage", ["ingest", "sl-policy", "rollout-policy"])
def test_its_stages_give_the_same_again(old, own_store, stage):
    """Processors round differently, and 60 steps of Muon turn that into a few percent."""
    recipe, before = prepare(old, overrides=["resources.precision=fp32"]), old / "before"
    shutil.copytree(old / "out" / stage, before)
    run_stage(old, recipe, stage)
    if stage == "ingest":
        assert list(GameStore(old / "out/ingest/games")) == list(GameStore(before / "games"))
        return
    theirs, ours = (
        safetensors.numpy.load_file(folder / "model.safetensors")
        for folder in (before, old / "out" / stage)
    )
    assert theirs.keys() == ours.keys()
    errors = np.concatenate([abs(theirs[name] - ours[name]).ravel() for name in theirs])
    sizes = np.concatenate(
        [abs(tensor).ravel() for tensor in theirs.values() if tensor.dtype == "f4"]
    )
    assert errors.mean() < 0.15 * sizes.mean()


def test_its_models_play_with_the_search_settings_of_their_recipes(stored, old, tmp_path):
    assert parse_player(f"alphago,from={old}").settings.leaves_per_batch == 4
    for archive in stored.glob("zero.tar.xz"):
        shutil.unpack_archive(archive, root := tmp_path / "zero", filter="data")
        search = read_recipe(root).zero.search
        (root / "params.yaml").unlink()  # as in a download from MLflow
        for name in (root, root / "out/zero-1-2/models/0001"):
            spec = parse_player(f"zero,from={name},sims=4")
            assert spec.settings.method == search.method
            assert spec.settings.considered == search.considered != 16
            assert Game(5).is_legal(spec.bot().move(MatchState(5, 0.5), BLACK))
