import pytest
import torch
from support.games import archive_records, make_positions, starter_records
from support.gtp import gtp

from keima import KeimaError
from keima.engine.parsing import parse_player
from keima.go import BLACK
from keima.go.match_state import MatchState
from keima.networks.accuracy import move_scores, summarise_moves
from keima.players.variants import Models
from keima.pretrained.model_paths import shipped_models


def test_they_are_small():
    files = list(shipped_models(9).parent.rglob("*.safetensors"))
    assert sum(file.stat().st_size for file in files) < 15e6


@pytest.mark.parametrize(("size", "network", "rollout"), [(9, 0.5, 0.38), (19, 0.38, 0.28)])
def test_they_predict_moves(request, tmp_path, size, network, rollout):
    records = (
        starter_records()
        if size == 9
        else archive_records(request.getfixturevalue("kgs_january"), 100)
    )
    positions, models = make_positions(tmp_path, records), Models(shipped_models(size))
    for policy, least in (
        (models.evaluator("sl-policy"), network),
        (models.rollout.policy, rollout),
    ):
        scores = move_scores(policy, positions.samples(positions.spread(1000)))
        assert summarise_moves(scores)["top1"] > least


def test_a_workspaces_own_models_come_first_on_their_board(smoke, monkeypatch):
    monkeypatch.chdir(smoke)
    assert parse_player("alphago").on_board(9).out == smoke / "out"
    assert parse_player("alphago").on_board(19).out == shipped_models(19)
    assert parse_player("alphago,from=shipped").on_board(9).out == shipped_models(9)
    with pytest.raises(KeimaError, match="not pretrained for 13x13"):
        parse_player("policy").on_board(13)


def test_gtp_plays_on_any_board_straight_after_the_install(tmp_path):
    with gtp("alphago,sims=30,threads=1", cwd=tmp_path) as engine:
        assert set(engine("genmove b")) <= set("CDQR13467")  # in a corner
        assert set(engine("boardsize 9", "genmove b")) <= set("CDEFG34567")
        assert engine("boardsize 13", "genmove b") != "pass"
        assert "rollouts alone" in engine.quit()


def test_zero_plays_straight_after_the_install(tmp_path):
    with gtp("zero,sims=30,threads=1", cwd=tmp_path) as engine:
        assert engine.ask("boardsize 19") == "? unacceptable size"
        assert set(engine("boardsize 9", "genmove b")) <= set("DEF456")


def test_two_players_in_one_process_each_keep_their_threads():
    texts = {1: "alphago,threads=2", 3: "zero,threads=3", 2: "q,threads=2"}
    players = {
        n: parse_player(f"{t},from=shipped,sims=2,devices=cpu", size=9).start()
        for n, t in texts.items()
    }
    before, seen = torch.get_num_threads(), []
    with torch.nn.modules.module.register_module_forward_hook(
        lambda *_: seen.append(torch.get_num_threads())
    ):
        for threads, player in players.items():
            seen.clear()
            player.move(MatchState(9, 7.5), BLACK)
            assert set(seen) == {threads}
    torch.set_num_threads(before)


@pytest.mark.parametrize(
    "key", ["prior_temperature=1", "expansion_threshold=1", "mixing=0", "uses=v"]
)
def test_zero_refuses_a_key_that_it_would_ignore(key):
    with pytest.raises(KeimaError, match=f"zero does not use {key.partition('=')[0]}"):
        parse_player(f"zero,{key}")
