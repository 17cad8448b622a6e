"""Files and moves that are ordinary to people: teaching files, suicide, and servers' spellings."""

import copy

import numpy as np
import pytest
from support.commands import call
from support.games import actions, make_positions, make_store
from support.gtp import gtp_thread

from keima import KeimaError
from keima.go import BLACK, WHITE, Game
from keima.go.coordinates import from_vertex, to_vertex
from keima.go.game_file import load_game
from keima.go.handicap import free_handicap
from keima.go.planes import encode, encode_history
from keima.go.record import Record
from keima.go.sgf import Rejection, read_sgf, write_sgf
from keima.go.sgf_values import rank_strength, read_komi
from keima.models.resolve import shipped_models
from keima.players.variants import Models

TEACHING = "(;SZ[9];B[cc];W[dd];AB[ee]AE[dd];W[ff])"
SUICIDE = "(;SZ[9]RU[{}];B[aa];W[ab];B[ee];W[bb];B[ff];W[ca];B[ba];W[gg])"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "game.sgf").write_text(text)
        return tmp_path / "game.sgf"

    return save


@pytest.mark.parametrize(
    "rest",
    [
        " here.];B[pq];W[dd])",
        " here.];\nBL[30]B[pq]; W[dd])",
        " here.](;B[pq])(;B[aa]))",
        " and [3](;B[pq];W[dd])(;B[aa]))",
        " too (;-) ok];B[pq];W[dd])",
        " and (DT[3]) ok];B[pq];W[dd])",
    ],
)
def test_a_bracket_in_a_comment_never_cuts_a_game_short(rest):
    text = f"(;SZ[19]RE[B+R];B[pd];W[dp]C[Slow (see diagram [2]){rest}\n[Mail] (;GM[1];B[aa])"
    broken, following = read_sgf(text.encode())
    assert (broken.reason, following.actions) == ("broken SGF", (0,))


@pytest.mark.parametrize("after", ["Better was ;B[qq].", "1] second (;B[aa])", "[Mail]"])
def test_text_after_a_whole_game_does_not_spoil_it(after):
    assert next(read_sgf(f"(;SZ[9];B[aa]C[a [1\\]])\n{after}".encode())).actions == (0,)
    for rest in (b"now]", b"[x]"):
        assert next(read_sgf(b"(;SZ[9];B[aa]C[smile :]) %s;W[bb])" % rest)).reason == "broken SGF"


@pytest.mark.parametrize(
    ("nodes", "black", "white"),
    [
        ("AB[aa][ba];AE[aa];AW[aa]", (1,), (0,)),
        ("AB[aa];AE[aa]AB[ba];AE[ba]AB[aa]", (0,), ()),
        ("AB[aa];AW[aa]", (), (0,)),
    ],
)
def test_setup_nodes_before_the_first_move_apply_in_order(nodes, black, white):
    (record,) = read_sgf(f"(;SZ[9]{nodes};B[ee])".encode())
    assert (record.black_setup, record.white_setup) == (black, white)


def test_setup_nodes_apply_in_order(saved):
    state, _ = load_game(saved("(;SZ[9];B[aa];AB[ee];AE[ee];AW[ff];AB[ff];W[bb])"), "chinese")
    assert (state.game().stones()[4, 4], state.game().stones()[5, 5]) == (0, BLACK)


def test_stones_set_up_in_mid_game_are_loaded_and_reviewed(saved):
    file = saved(TEACHING)
    with gtp_thread("uct,sims=20") as engine:
        assert engine(f"loadsgf {file}") == "black"
        assert engine.stones() == {"C7": "X", "E5": "X", "F4": "O"}
        engine("genmove b", "undo", "undo")
        assert engine.stones() == {"C7": "X", "E5": "X"}
        engine("undo")
        assert engine.stones() == {"C7": "X"}
    call("review", file, "--player=uct,sims=20,threads=1")
    assert "3 moves" in file.with_suffix(".html").read_text()


def test_a_setup_at_the_end_says_who_is_to_move_and_adds_no_prisoners(saved):
    state, _ = load_game(saved("(;SZ[9]RU[Japanese];B[cc];W[dd];AB[ee][ff]AE[dd]PL[W])"), "aga")
    assert (state.to_move, state.black_played_more, state.handicap) == (WHITE, 3, 0)


def test_loadsgf_counts_the_files_own_moves(saved):
    file = saved("(;SZ[9]HA[3];B[gc];B[cg];B[gg];W[cc];B[ee];W[ec])")
    with gtp_thread("random") as engine:
        assert engine(f"loadsgf {file} 4") == "white"
        assert engine.stones() == dict.fromkeys(("G7", "C3", "G3"), "X")
        assert engine(f"loadsgf {file} 3") == "black"
    assert load_game(file, "chinese")[0].handicap == 3


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("(;SZ[9];B[cc];W[cc])", "the point is occupied"),
        ("(;SZ[9];B[aa];AW[ab][ba])", "a setup stone has no liberty"),
        ("(;SZ[9];B[aa];AW[tt])", "off the board"),
        ("(;SZ[25])", "unsupported board size"),
        (SUICIDE.format("Chinese"), "it is suicide"),
        ("plain words", "not SGF"),
    ],
)
def test_loadsgf_gives_its_reason(saved, text, reason):
    with gtp_thread("random") as engine:
        answer = engine.ask(f"loadsgf {saved(text)}")
        assert answer.startswith("? cannot load file: ")
        assert reason in answer
        assert "No such file" in engine.ask("loadsgf nowhere.sgf")


@pytest.mark.parametrize(
    "rules", ["Tromp-Taylor", "NZ", "New Zealand", "Ing Goe", "koSIMPLEscoreAREAtaxNONEsui1"]
)
def test_suicide_is_read_under_rules_that_allow_it(saved, tmp_path, rules):
    (record,) = read_sgf(SUICIDE.format(rules).encode())
    for game in (record.replay(), load_game(saved(SUICIDE.format(rules)), "chinese")[0].game()):
        assert game.stones()[0, :3].tolist() == [0, 0, WHITE]
    assert list(read_sgf(write_sgf(record).encode())) == [record]
    assert next(iter(make_store(tmp_path / "store", [record]))).record == record
    last = make_positions(tmp_path, [record]).take(np.array([7])).games
    # White is to move. Black had A9 a move ago, and never had B9.
    assert encode_history(last)[0, :4, 0, :2].tolist() == [[0, 0], [0, 0], [0, 0], [1, 0]]
    assert encode(last)[0, 2, 0, :2].tolist() == [1, 1]


def test_suicide_is_played_only_under_rules_that_allow_it():
    assert isinstance(next(read_sgf(SUICIDE.format("Japanese").encode())), Rejection)
    with gtp_thread("uct,sims=20") as engine:
        engine("boardsize 9", "play b A9", "play w A8", "play w B8", "play w C9", "reg_genmove b")
        assert engine.ask("play b B9") == "? illegal move"
        engine("kgs-rules new_zealand", "play b B9")
        assert engine.stones() == dict.fromkeys(("A8", "B8", "C9"), "O")
        assert engine("genmove w") != "resign"


def test_komi_in_tenths():
    assert list(map(read_komi, ("65", "05", "75", "60", "25"))) == [6.5, 0.5, 7.5, 60, 25]
    assert next(read_sgf(write_sgf(Record(19, 75, (0,))).encode())).komi == 75


@pytest.mark.parametrize(
    ("strength", "spellings"),
    [
        (18, "P9段|9p|P9|九段|9 dan pro|职业九段|프로 9단|Meijin|本因坊|9P, Kisei"),
        (10, "初段|초단|1p"),
        (5, "5d|5 dan|5-Dan|5段|５段|5단|业余5段|アマ五段|5a|5d*|5d?|5 дан|5th dan|5d ama|5.9d"),
        (-2, "3k|3 kyu|3级|3級|3급|三級|3 кю|3.2k"),
        (2, "2d provisional|2 dan, Promoted"),
        (-17, "18k?|十八级"),
        (None, "|?|strong|2100|10 points|4 days"),
    ],
)
def test_ranks_in_many_spellings(strength, spellings):
    found = {text: rank_strength(text) for text in spellings.split("|")}
    assert found == dict.fromkeys(found, strength)


@pytest.mark.parametrize(("size", "count"), [(13, 12), (13, 20), (19, 40), (9, 12)])
def test_a_free_handicap_stays_above_the_second_line(size, count):
    lines = {line for stone in free_handicap(size, count) for line in divmod(stone, size)}
    assert min(lines) >= 2
    assert max(lines) <= size - 3


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_game_is_independent(duplicate):
    game = Game(9, 5.5).after(actions("C3", 9))
    other = duplicate(game)
    other.play(0)
    assert (game.actions, other.actions, other.komi, other.to_move) == ([56], [56, 0], 5.5, BLACK)


@pytest.mark.parametrize("action", [-1, 82])
def test_an_action_off_the_board_has_no_vertex(action):
    with pytest.raises(ValueError, match="not an action"):
        to_vertex(action, 9)


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Game(21),
        lambda: encode([Game(9), Game(13)]),
        lambda: from_vertex("A1", 25),
        lambda: Models(shipped_models(9)).sl([Game(13)]),
    ],
)
def test_a_wrong_board_size_is_both_kinds_of_error(mistake):
    with pytest.raises(KeimaError, match="board") as caught:
        mistake()
    assert isinstance(caught.value, ValueError)
