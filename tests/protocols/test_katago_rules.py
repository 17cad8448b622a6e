"""Queries that KataGo accepts are understood as KataGo understands them."""

import io
import json
from unittest.mock import patch

import pytest
from support.commands import run
from support.gtp import gtp, gtp_thread

from keima.frontends.protocols.katago.queries import Query
from keima.frontends.protocols.katago.server import AnalysisServer
from keima.go import BLACK, WHITE, legal_moves
from keima.go.record import Record
from keima.models.resolve import SHIPPED_POLICY_VALUE, shipped_models
from keima.players.parsing import parse_player

PLAYER = "alphago,from=shipped,threads=1"
QUERY = {"id": "q", "boardXSize": 9, "boardYSize": 9, "rules": "chinese", "moves": []}
HANDICAP = {"initialStones": [["B", "C3"], ["B", "G7"], ["B", "C7"]], "komi": 0.5}


def position(turn=None, **fields):
    query = Query.read(QUERY | fields)
    return query.position(query.state(), len(query.moves) if turn is None else turn)


def responses(*queries, player=PLAYER):
    server = AnalysisServer(parse_player(player), output := io.StringIO())
    server.serve(json.dumps(QUERY | {"maxVisits": 2} | each).encode() for each in queries)
    return list(map(json.loads, output.getvalue().splitlines()))


@pytest.mark.parametrize(
    ("fields", "white_bonus"),
    [
        ({"rules": "chinese"}, 3.5),
        ({"rules": "chinese", "whiteHandicapBonus": "0"}, 0.5),
        ({"rules": "tromp-taylor", "whiteHandicapBonus": "N-1"}, 2.5),
        ({"rules": "japanese", "whiteHandicapBonus": "N"}, 3.5),
        ({"rules": "ing"}, 0.5),
        ({"rules": "Chinese_OGS"}, 3.5),
        ({"rules": '{"whiteHandicapBonus": "N"}'}, 3.5),
        ({"rules": "koSITUATIONALscoreAREAtaxNONEsui0whbN-1"}, 2.5),
    ],
)
def test_white_gets_the_handicap_points_that_katago_gives(fields, white_bonus):
    assert position(**HANDICAP, **fields).white_bonus == white_bonus


@pytest.mark.parametrize(
    ("rules", "nearest", "komi", "warns"),
    [
        ({"score": "TERRITORY"}, "japanese", 6.5, False),
        ("koSIMPLEscoreTERRITORYtaxSEKIsui0", "japanese", 6.5, False),
        ("new zealand", "new-zealand", 7.5, False),
        ("aga-button", "aga", 7, True),
        ("stone_scoring", "new-zealand", 7.5, True),
        ("ancient-territory", "japanese", 6.5, True),
    ],
)
def test_other_rules_become_the_nearest_with_a_warning(rules, nearest, komi, warns):
    assert (position(rules=rules).rules, position(rules=rules).komi) == (nearest, komi)
    *warnings, answer = responses({"rules": rules})
    assert ([each["field"] for each in warnings], "rootInfo" in answer) == (["rules"] * warns, True)


def test_a_ko_may_be_retaken_at_once_in_the_moves_but_not_in_the_search():
    moves = [["B", "B1"], ["W", "C1"], ["B", "A2"], ["W", "B2"], ["B", "J9"], ["W", "A1"]]
    moves.append(["B", "B1"])
    before, after = (position(turn, moves=moves).game() for turn in (6, 7))
    assert not legal_moves([before])[0][73]
    assert after.stones()[8, :3].tolist() == [0, BLACK, WHITE]
    assert len(responses({"moves": moves, "analyzeTurns": [6, 7]})) == 2


def test_the_side_to_move_follows_the_last_move_and_not_the_next():
    moves = [["B", "C3"], ["W", "G7"], ["W", "G3"]]
    found = responses({"moves": moves, "initialPlayer": "W", "analyzeTurns": [0, 1, 2, 3]})
    sides = {each["turnNumber"]: each["rootInfo"]["currentPlayer"] for each in found}
    assert sides == {0: "W", 1: "W", 2: "B", 3: "B"}


def test_a_long_game_is_replayed_once():
    with patch.object(Record, "replay", autospec=True, side_effect=Record.replay) as replay:
        assert len(position(moves=[["B", "pass"], ["W", "pass"]] * 1000).moves) == 2000
    assert replay.call_count == 1


def test_odd_queries_get_a_reply():
    (surrogate,), (no_turns,) = responses({"rules": "\ud800"}), responses({"analyzeTurns": []})
    assert (surrogate["field"], no_turns["field"]) == ("rules", "analyzeTurns")
    settings = {"overrideSettings": {"reportAnalysisWinratesAs": "white"}}
    (answer,) = responses(HANDICAP | settings | {"includeNoResultValue": True})
    assert answer["rootInfo"]["scoreLead"] < 0 == answer["moveInfos"][0]["noResultValue"]


def test_a_ponder_goes_on_in_a_full_tree():
    (answer,) = responses({"maxVisits": 1200}, player=f"{PLAYER},memory_mb=1")
    assert answer["rootInfo"]["visits"] == 1200


def test_displaced_ponders_stay_within_the_memory():
    server = AnalysisServer(parse_player(f"{PLAYER},memory_mb=1"), io.StringIO())
    for priority in range(5):
        for number in range(8):
            ponder = {"id": f"{priority}-{number}", "priority": priority, "maxVisits": 10**6}
            server._receive(json.dumps(QUERY | ponder).encode())
        for _ in range(6):
            server._search()
    one_batch = 8 * 8 * 82 * 64
    trees = [task.analysis.memory for task in server._tasks if task.analysis]
    assert 2**19 < sum(trees) < 2**20 + one_batch


@pytest.mark.parametrize("model", [SHIPPED_POLICY_VALUE / "model.safetensors", shipped_models(9)])
def test_ogataks_arguments_name_a_model_and_end_without_waiting(model, tmp_path):
    (tmp_path / "in").write_text(json.dumps(QUERY | {"maxVisits": 10**7}) + "\n")
    command = f"keima analysis -config C -model {model} -quit-without-waiting < in"
    result = run("sh", "-c", command, cwd=tmp_path, seconds=100)
    assert result.stdout == ""
    assert ("policy-value" in result.stderr) == model.is_file()


def test_gtp_can_take_katagos_name():
    with gtp("random", "--gtp-name=KataGo (Keima)") as engine:
        assert engine("name") == "KataGo (Keima)"


@pytest.mark.parametrize("prefix", ["kata", "lz"])
def test_a_quick_move_comes_with_a_line_of_analysis(prefix):
    with gtp_thread(f"{PLAYER},sims=2") as engine:
        for setup in (["boardsize 9"], ["kata-set-rules tromp-taylor", "play b pass", "komi 50"]):
            engine(*setup)
            *_, line, move = engine.ask(f"{prefix}-genmove_analyze w 10000").splitlines()
            assert (line.startswith("info move"), move.startswith("play")) == (True, True)
        assert move == "play pass"


def test_gtp_takes_a_colour_for_the_raw_network_and_reports_no_result():
    with gtp_thread(f"{PLAYER},sims=2") as engine:
        engine("boardsize 9")
        assert engine("kata-raw-nn b 0") == engine("kata-raw-nn 0") != engine("kata-raw-nn w 0")
        assert "noResultValue 0" in engine.ask("kata-genmove_analyze b noResultValue true")
