from dataclasses import replace

import pytest

from keima.go.coordinates import from_vertex
from keima.go.record import Record
from keima.go.sgf import MOST_BYTES, MOST_GAMES, Rejection, read_sgf
from keima.go.sgf_values import standard_result

CLEAN = "(;GM[1]FF[4]SZ[19]KM[7.5]RE[W+R]AB[dp][pd];W[dd];B[];W[pp])\n"


def read(text, charset="utf-8"):
    (game,) = read_sgf(text.encode(charset))
    return game


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (";W", "\r\n;W"),
        (";W", "\r;W"),
        ("(;GM", "\ufeff(;GM"),
        ("(;GM", "Subject: my game (a loss)\n\n(;GM"),
        (";B[];W[pp]", "(;B[](;W[pp])(;W[aa]))(;B[bb])"),
        (";W[dd];B[];W[pp]", "(;W[dd](;B[](;W[pp])))"),
        ("AB[", "AddBlack["),
        ("SZ[19]", ""),
        ("B[]", "B[tt]"),
        ("[dp]", "[dp:dp]"),
        ("AB[dp][pd]", "HA[2]"),
        ("AB[dp][pd]", "HA[2];B[pd];B[dp]"),
        ("AB[dp][pd]", ";B[pd];B[dp]"),
        ("(;GM", "(GM"),
        (";W", ";w"),
        ("KM[7.5]", "KO[黒7目半]"),
        ("RE[", "C[see (;GM[1\\])]RE["),
        ("7.5", "7,5"),
        ("7.5", "750"),
        ("7.5", "375"),
        ("7.5", "3.75"),
        ("W+R", "W+Resign"),
        ("W+R", "w+r"),
        ("W+R", "白中盘胜"),
    ],
)
def test_a_twin_gives_the_same_game(old, new):
    assert old in CLEAN
    assert read(CLEAN.replace(old, new)) == read(CLEAN)


@pytest.mark.parametrize("declared", ["", "CA[UTF-8]", "CA[ISO-8859-1]", "CA[nonsense]", "own"])
@pytest.mark.parametrize(
    ("charset", "name", "result"),
    [
        ("utf-8", "René", "W+R"),
        ("utf-16", "表", "W+R"),
        ("utf-16-be", "表", "W+R"),
        ("latin-1", "José", "W+R"),
        ("shift_jis", "表", "W+R"),  # its second byte is a backslash
        ("shift_jis", "井山裕太", "白中押し勝ち"),
        ("gb2312", "柯洁", "白中盘胜"),
        ("euc-kr", "이세돌", "백 불계승"),
    ],
)
def test_any_encoding_gives_the_same_game(declared, charset, name, result):
    declared = f"CA[{charset}]" if declared == "own" else declared
    text = CLEAN.replace("KM", f"{declared}PB[{name}]KM").replace("W+R", result)
    assert read(text, charset) == replace(read(CLEAN), black=name)


@pytest.mark.parametrize(
    ("written", "standard"),
    [
        ("B+0.50", "B+0.5"),
        ("B+3,5", "B+3.5"),
        ("W+Time", "W+T"),
        ("B+Forfeit", "B+F"),
        ("Black wins by 2.5 points", "B+2.5"),
        ("Draw", "0"),
        ("Jigo", "0"),
        ("持碁", "0"),
        ("黒3目半勝ち", "B+3.5"),
        ("흑 반집승", "B+0.5"),
        ("백 시간승", "W+T"),
        ("黑胜3/4子", "B+"),
        ("黑超时负", "黑超时负"),
        ("黑负白胜", "黑负白胜"),
        ("B+Illegal", "B+F"),
        ("W+TO", "W+T"),
        ("흑 무승부", "흑 무승부"),
        ("白棋认输,对方胜", "白棋认输,对方胜"),
        ("Black did not win", "Black did not win"),
        ("Void", "Void"),
    ],
)
def test_results(written, standard):
    assert standard_result(written) == standard


def test_a_name_that_ends_in_half_a_backslash_swallows_no_move():
    text = "(;PB[表];B[aa];W[bb];B[cc])"
    assert read(text, "shift_jis") == read(text) == Record(19, 0, (0, 20, 40), black="表")


def test_foxs_komi_is_in_stones():
    assert read("(;AP[foxwq]KM[375];B[aa])").komi == 7.5


def test_a_codec_that_is_no_character_set_is_not_used():
    (game,) = read_sgf(b"(;CA[unicode_escape]PB[\\ud800\xe9];B[aa])")
    assert game.black == "ud800é"


def test_an_unknown_result_gives_no_label():
    game = read("(;KM[]RE[?];B[aa])")
    assert (game.komi, game.black_outcome) == (0, None)


def test_a_handicap_whose_stones_are_unknown_is_not_guessed():
    assert read("(;HA[3];W[aa])").reason == "unknown handicap stones"
    assert read("(;HA[4]AB[cc][gg];B[cg];B[gc])").reason == "unknown handicap stones"
    stones = {from_vertex(vertex, 19) for vertex in ("D4", "D16", "Q4", "Q16", "K10")}
    assert set(read("(;HA[5];W[aa])").black_setup) == stones


@pytest.mark.parametrize(
    "broken",
    [
        "(;SZ[19];B[aa];W[bb]",
        "(;SZ[19];B[aa];W[b",
        "(;SZ[19];B[aa]C[a comm",
        "(;SZ[19];B[aa]?(;W[bb])(;W[cc]))",
        "(;B[aa];W[bb]C[oops;B[cc];W[dd])",
        "(;B[aa];W[bb]);B[cc];W[dd])",
        "(;B[aa];W",
    ],
)
def test_a_broken_game_costs_only_itself(broken):
    first, middle, last = read_sgf((CLEAN + broken + CLEAN).encode())
    assert isinstance(first, Record)
    assert (middle.reason, last) == ("broken SGF", first)


@pytest.mark.parametrize("broken", ["(;PB[x];B[aa]!;W[bb])", "(;PB[x];B[aa]", "(;PB[x]C[cut"])
def test_games_with_no_size_are_found_after_a_broken_one(broken):
    games = list(read_sgf(f"{broken}(;PB[a];B[cc])(;PB[b];B[ee])".encode()))
    assert [games[0].reason, *(game.black for game in games[1:])] == ["broken SGF", "a", "b"]


@pytest.mark.parametrize("end", ["", "]", "\\]"])
def test_a_value_that_never_closes_is_scanned_once(end):
    assert len(list(read_sgf(("(;SZ[]!" + "(;GM[ " * 1000 + end).encode()))) <= 3


def test_limits():
    assert list(read_sgf(b" " * (MOST_BYTES + 1))) == [Rejection("file too large", "over 32 MB")]
    assert read("(;)" * (MOST_GAMES + 1)).detail == "over 100,000 games"
    assert read("(;" + ";B[];W[]" * 2501 + ")").detail == "it has more than 5,000 moves"
    assert len(read("(;" + "(;B[](;W[]" * 2000 + ")" * 4001).actions) == 4000
    assert "100,000 values" in read("(;AB" + "[aa]" * 100_001 + ")").detail


def test_each_variation_may_name_its_own_players():
    (game,) = read_sgf(b"(;SZ[9];B[ee](;PW[One];W[cc])(;PW[Two];W[gg]))")
    assert (game.white, game.actions) == ("One", (40, 20))
