from dataclasses import replace

import numpy as np
import pytest
from sgfmill import sgf as sgfmill
from sgfmill import sgf_moves
from support.games import actions, random_record

from keima.data.archives import Source, sgf_files
from keima.go import BLACK, WHITE
from keima.go.record import Record
from keima.go.sgf import Rejection, read_sgf, write_sgf


def read(text):
    (game,) = read_sgf(text.encode())
    return game


def final_board_by_sgfmill(content):
    board, plays = sgf_moves.get_setup_and_moves(sgfmill.Sgf_game.from_bytes(content))
    for colour, point in plays:
        if point:
            board.play(*point, colour)
    stones = np.zeros((board.side, board.side), np.uint8)
    for colour, (row, column) in board.list_occupied_points():
        stones[-1 - row, column] = BLACK if colour == "b" else WHITE
    return stones


def count_agreeing(archive):
    games = 0
    for name, content in sgf_files(Source(archive.name, archive)):
        (record,) = read_sgf(content)
        assert (record.replay().stones() == final_board_by_sgfmill(content)).all(), name
        games += 1
    return games


def test_sgfmill_reaches_the_same_final_boards_in_a_month(public_data):
    assert count_agreeing(public_data / "kgs" / "KGS-2017_02-19-525-.tar.gz") == 525


@pytest.mark.slow
def test_sgfmill_reaches_the_same_final_boards_in_all_kgs_games(public_data):
    assert sum(map(count_agreeing, (public_data / "kgs").glob("*.tar.gz"))) == 77_062


def test_setup_stones_do_not_decide_who_moves_first():
    record = read("(;SZ[9]AB[cc]AW[gg]PL[B];B[ee];W[tt];B[])")
    assert [*record.black_setup, *record.white_setup] == actions("C7 G3", 9)
    assert record.first == BLACK
    assert list(record.actions) == actions("E5 pass pass", 9)


def test_the_main_line_is_the_first_variation_and_comments_hide_no_moves():
    record = read(r"junk (;SZ[9]C[a \] (;B[aa\]) b];B[bb]BL[3](;W[cc](;B[dd])(;B[ee]))(;W[ff]))")
    assert list(record.actions) == actions("B8 C7 D6", 9)


def test_two_moves_of_one_colour_have_a_pass_between_them():
    assert list(read("(;SZ[9];B[cc];W[aa];W[bb])").actions) == actions("C7 A9 pass B8", 9)


def test_a_rectangle_of_setup_stones():
    assert list(read("(;SZ[9]AB[aa:bb];W[ee])").black_setup) == actions("A9 B9 A8 B8", 9)


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "not SGF"),
        ("(;SZ[9];B[aa];W[b", "broken SGF"),
        ("(;GM[3];B[aa])", "not Go"),
        ("(;SZ[21];B[aa])", "unsupported board size"),
        ("(;SZ[9:13];B[aa])", "unsupported board size"),
        ("(;KM[six];B[aa])", "unreadable komi"),
        ("(;B[dd];W[dd])", "illegal move"),
        ("(;SZ[9];B[jj])", "illegal move"),
        ("(;B[dd];AW[ee];W[ff])", "stones set up in mid-game"),
    ],
)
def test_an_unusable_game_gets_a_reason(text, reason):
    rejection = read(text)
    assert isinstance(rejection, Rejection)
    assert rejection.reason == reason


@pytest.mark.parametrize(
    ("result", "outcome"),
    [("B+R", 1), ("W+0.5", -1), ("w+", -1), ("0", 0), ("Draw", 0), ("B+Time", None), ("?", None)],
)
def test_only_a_result_from_the_board_is_an_outcome(result, outcome):
    assert read(f"(;RE[{result}];B[aa])").black_outcome == outcome


def test_what_is_written_reads_back_here_and_in_sgfmill():
    names = {"black": "a]b\\", "white": "本因坊 (;B[aa])"}
    handicap = Record(19, -2.5, (0, 361, 5), (60, 72), (300,), WHITE, "W+R", **names)
    for record in (handicap, replace(random_record(9, 0), **names)):
        text = write_sgf(record)
        assert read(text) == record
        assert (final_board_by_sgfmill(text.encode()) == record.replay().stones()).all()
        assert sgfmill.Sgf_game.from_bytes(text.encode()).get_player_name("b") == names["black"]
