"""The Zero graph, for chess and shogi."""

import pandas as pd
import pytest
from support import tracking
from support.commands import refusal, results, run, stale_stages
from support.networks import ONE_CORE, weights
from support.pieces import PIECE_SMOKE

from keima import KeimaError
from keima.base.files import read_json
from keima.data.replay_buffer import ReplayBuffer
from keima.data.store import GameStore
from keima.games import find_game
from keima.pipeline.workspace.code import Sources
from keima.players.engine.time_control import Limits
from keima.players.parsing import parse_player
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table
from keima.stages.zero.networks import new_network
from keima.training.fit import fit
from keima.training.zero import ZeroModule


def game_of(root):
    return root.name.removesuffix("-quick")


@pytest.mark.slow
def test_dvc_makes_the_same_bytes_as_one_process(piece_smoke, own_store, tmp_path):
    options = [f"--set={each}" for each in ("resources.cores=1", *PIECE_SMOKE)]
    run("keima", "run", tmp_path / "run", "--recipe", piece_smoke.name, *options)
    assert results(tmp_path / "run") == results(piece_smoke)


def test_dvc_knows_it_and_mlflow_has_each_generation(piece_smoke):
    game, out = game_of(piece_smoke), piece_smoke / "out"
    assert stale_stages(piece_smoke) == set()
    (parent,) = (
        each
        for each in tracking.runs()
        if each.info.run_name.startswith(piece_smoke.name) and "generations" in each.data.metrics
    )
    curves = pd.read_csv(out / "report/curves.csv")
    assert tracking.curve(parent, "draws") == list(enumerate(curves["draws"], 1))
    assert curves["game_length"].max() <= 20
    standings = read_json(out / "tournament/standings.json")
    assert {row["player"] for row in standings["rows"]} >= {"gen-1", "gen-2", "random", "uniform"}
    files = list(out.glob(f"tournament/*/*.{'pgn' if game == 'chess' else 'csa'}"))
    assert len(files) == standings["games"] == sum(standings["endings"].values()) >= 12
    page = (out / "report/index.html").read_text()
    assert f"at {game}." in page
    assert "to move: " in page
    assert "A pass is early" not in page


def test_its_network_plays(piece_smoke):
    game = game_of(piece_smoke)
    engine, start = (
        parse_player(f"zero,from={piece_smoke}").bot(game=game),
        find_game(game).new_state(),
    )
    assert engine.move(start, start.to_move, Limits(sims=20)) in start.legal_actions
    assert sum(move.prior for move in engine.candidates()) == pytest.approx(1)
    assert len(engine.candidates()) == len(start.legal_actions)


def test_the_commands_of_go_refuse_its_files(piece_smoke):
    block = piece_smoke / "out/zero-1-2"
    assert "Name one for Go" in refusal("evaluate", block, block / "games/0002")


@pytest.mark.slow
def test_the_papers_network_takes_a_step_at_full_size(piece_smoke, tmp_path):
    changes = ["zero.training={steps: 1, batch_size: 2}"]
    recipe = load_recipe(f"{game_of(piece_smoke)}-paper", changes)
    network = new_network(recipe)
    before, games = weights(network), GameStore(piece_smoke / "out/zero-1-2/games/0002")
    window = ReplayBuffer({"2": games}, tmp_path, False, network.encoder)
    fit(ZeroModule(network, window, False, recipe.zero.training, ONE_CORE, 0), tmp_path)
    assert network.architecture.planes == {"chess": 119, "shogi": 362}[games.game]
    assert len(before) > 23e6
    assert (weights(network) != before).float().mean() > 0.9


@pytest.mark.parametrize(("name", "games", "alpha"), [("chess", 44e6, 0.3), ("shogi", 24e6, 0.15)])
def test_the_papers_settings(name, games, alpha):
    recipe = load_recipe(f"{name}-paper")
    play = recipe.zero.self_play
    assert recipe.generations * play.games == pytest.approx(games, rel=1e-4)
    assert recipe.zero.window * play.games == pytest.approx(1e6, rel=0.01)
    assert recipe.zero.search.noise_alpha == alpha
    assert (play.move_cap, play.winning_lead, play.few_pieces_share) == (None, None, 0)


@pytest.mark.parametrize(
    ("name", "change", "complaint"),
    [
        ("chess-quick", "zero.symmetries=true", "symmetries: true does not suit chess"),
        ("shogi-quick", "zero.network.value_head=territory", "does not suit shogi"),
        ("chess-quick", "zero_tournament.anchors=[gnugo]", "gnugo does not play chess"),
        ("chess-quick", "komi=3", "no komi in chess"),
        ("zero-quick", "zero.self_play.winning_lead=3", "winning_lead does not suit go"),
        ("zero-quick", "zero_tournament.anchors=[uniform]", "uniform does not play go"),
    ],
)
def test_mistakes_are_named(name, change, complaint):
    with pytest.raises(KeimaError, match=complaint):
        load_recipe(name, [change])


@pytest.mark.parametrize("recipe", ["quick", "zero-quick", "chess-quick"])
def test_an_edit_to_chess_reruns_only_the_stages_of_chess(recipe):
    stages, sources = stage_table(load_recipe(recipe)), Sources()
    touched = [stage for stage in stages if "/chess_shogi/chess.py" in sources.listing(stage)]
    assert touched == (stages if recipe == "chess-quick" else [])
