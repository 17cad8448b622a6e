"""The game records of Go servers that do not save plain SGF in UTF-8."""

import pytest
from support.commands import call
from support.gtp import gtp
from support.server_records import GIB, NGF, RECORDS, UGF

from keima.data.ingest import ingest
from keima.data.settings import IngestSettings
from keima.data.store import GameStore, read_part
from keima.go.coordinates import from_vertex
from keima.go.game_file import GameFile
from keima.go.record import Record
from keima.go.sgf import Rejection, read_sgf
from keima.go.sgf_syntax import MOST_MOVES
from keima.go.sgf_tree import read_tree, write_tree


def points(text):
    return tuple(from_vertex(each, 19) for each in text.split())


GAME = Record(
    *(19, 6.5, points("R16 D16 Q3 D4 pass")),
    result="W+R",
    date="2021-03-04",
    black="east",
    white="west",
    black_rank="1D",
    white_rank="2D",
)


@pytest.mark.parametrize("suffix", RECORDS)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_each_format_reads_as_the_same_game(suffix, line_end):
    assert list(read_sgf(RECORDS[suffix].replace("\n", line_end).encode())) == [GAME]


@pytest.mark.parametrize(
    "text",
    [
        GIB.replace("INI 0 1 0", "INI 0 1 3").partition("STO")[0] + "STO 0 2 2 9 9\n\\GE",
        NGF.replace("0\n0\n6", "3\n0\n0").partition("5\nPM")[0] + "1\nPMABWKKKK\n",
        UGF.partition("QP")[0] + "DD,B1,0,0\nPP,B1,0,0\nDP,B1,0,0\nJJ,W1,1,0\n",
    ],
)
def test_handicap_stones_are_set_up(text):
    (game,) = read_sgf(text.encode())
    assert (game.black_setup, game.actions) == (points("D16 Q16 D4"), points("K10"))


@pytest.mark.parametrize(
    ("text", "result"),
    [
        (GIB.replace("GRLT:4,ZIPSU:0", "GRLT:0,ZIPSU:115"), "B+11.5"),
        (NGF.replace("White wins by  resign!", "Black loses on time!"), "W+T"),
        (NGF.replace("White wins by  resign!", "Black wins by 0.5!"), "B+0.5"),
        (UGF.replace("W,C", "B,7.50"), "B+7.5"),
    ],
)
def test_results(text, result):
    assert next(read_sgf(text.encode())).result == result


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (GIB.replace("\\GE", ""), "broken SGF"),
        (NGF.replace("PMAFBAAAA", ""), "broken SGF"),
        (GIB.replace("15 16", "15 x"), "illegal move"),
        (NGF.replace("BQRRQ", "BQ?RQ"), "illegal move"),
        (UGF.replace("PC,B1", "PC;B1"), "illegal move"),
        (GIB.replace("SKI 0 6\n", "SKI 0 6\n" * MOST_MOVES), "broken SGF"),
    ],
    ids=range(6),
)
def test_a_record_that_is_cut_damaged_or_too_long_is_refused(text, reason):
    (refused,) = read_sgf(text.encode())
    assert (type(refused), refused.reason) == (Rejection, reason)


@pytest.mark.parametrize("suffix", RECORDS)
def test_each_format_is_reviewed_and_loaded_by_gtp(tmp_path, suffix):
    (file := tmp_path / f"game.{suffix}").write_text(RECORDS[suffix])
    call("review", tmp_path, "--player=alphago,sims=2,threads=1")
    assert next(read_sgf((tmp_path / "game.review.sgf").read_bytes())) == GAME
    with gtp("random") as engine:
        assert engine(f"loadsgf {file}") == "white"


def test_ingest_reads_each_format_in_the_encoding_that_is_named(tmp_path):
    for number, (suffix, text) in enumerate(RECORDS.items()):
        own = text.replace("east", "柯洁").replace("2021", f"202{number}")
        own = own.replace("15 16", "15 15").replace("PC,B1", "PE,B1")  # so that none is a repeat
        (tmp_path / f"game.{suffix}").write_bytes(own.encode("gbk"))
    ingest([tmp_path], out := tmp_path / "out", IngestSettings(encoding="gbk"))
    games = [game for part in GameStore(out / "games").parts for game in read_part(part)]
    assert [game.record.black for game in games] == ["柯洁"] * 3


@pytest.mark.parametrize(
    ("header", "komi"),
    [
        ("KM[0]HA[0]RU[Japanese]AP[GNU Go:3.8]AP[foxwq]", 6.5),
        ("KM[0]HA[0]RU[Chinese]AP[foxwq]", 7.5),
        ("KM[0]HA[1]RU[Chinese]AP[foxwq]", 0.5),
        ("KM[550]AP[foxwq]", 5.5),
        ("KM[0]HA[0]RU[Japanese]AP[GNU Go:3.8]", 0),
    ],
)
def test_the_komi_that_fox_leaves_out(header, komi):
    assert next(read_sgf(f"(;SZ[19]{header};B[qd];W[dd])".encode())).komi == komi


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("柯洁", "gbk"),
        ("許家元", "big5"),
        ("周俊勳", "big5"),
        ("井山裕太", "euc-jp"),
        ("Zoë", "latin-1"),
    ],
)
def test_text_in_a_guessed_encoding_is_written_back_as_it_was(name, encoding):
    content = f"(;SZ[9]PB[{name}];B[ee]C[{name} 1])\n".encode(encoding)
    guessed, named = GameFile(content, ""), GameFile(content, "", encoding)
    assert write_tree(read_tree(guessed.games[0]), guessed.guess) == content
    assert (named.titles, named.guess) == ([f"{name} v White"], "")
