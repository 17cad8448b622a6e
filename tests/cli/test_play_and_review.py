import io
import re
from unittest.mock import patch

from support.commands import call

from keima.go.coordinates import from_vertex
from keima.go.sgf import read_sgf


def play(folder, typed, *options):
    with patch("sys.stdin", io.StringIO(typed)):
        shown = call("play", "uct,sims=50,threads=1", "--out", "game.sgf", *options, cwd=folder)
    return shown.stdout, next(read_sgf((folder / "game.sgf").read_bytes()))


def test_a_game_with_undo_a_hint_and_typos_is_saved(tmp_path):
    shown, record = play(tmp_path, "undo\ne5\ne5\nwhat\nundo\nhint\nc3\nresign\n")
    for words in ("nothing to undo", "the point is occupied", "a  wins", "Black resigns"):
        assert words in shown
    assert (record.actions[0], len(record.actions), record.result) == (
        from_vertex("C3", 9),
        2,
        "W+R",
    )
    assert "exists already" in call("play", "uct", "--out", tmp_path / "game.sgf", status=2).stderr


def test_a_handicap_game_that_is_left_is_saved_too(tmp_path):
    _, record = play(tmp_path, "", "--handicap=3", "--size=13")
    assert (len(record.black_setup), len(record.actions), record.komi, record.result) == (
        3,
        1,
        0.5,
        "",
    )


def test_a_review_finds_the_move_that_threw_the_game_away(tmp_path):
    """Black's group has three points in a row, lives by the middle one, and passes instead."""
    black, white = "AB[ab:db][da]", "AW[ac:gc][ea:eb][ad:ag]AB[be:ge][bf:bg]"
    game = f"(;SZ[7]KM[0.5]PB[<script>]{black}{white}PL[B];B[];W[ba];B[])"
    (tmp_path / "game.sgf").write_text(game)
    call("review", tmp_path / "game.sgf", "--player", "uct,sims=3000,threads=1")
    page = (tmp_path / "game.html").read_text()
    assert re.search(r"<h2>(Move .*?)</h2>", page)[1] == "Move 1: Black played pass"
    assert re.search(r"prefers\s+(\w+)", page)[1] == "B7"
    assert page.count('class="board"') % 3 == 0
    assert "<script>" not in page


def test_two_passes_end_the_game_and_it_is_scored(tmp_path):
    shown, record = play(tmp_path, "pass\n" * 60, "--size=5", "--colour=white", "--komi=0.5")
    assert (record.black, record.white, record.result) == ("uct,sims=50,threads=1", "You", "B+24.5")
    assert "B+24.5, by Chinese rules" in shown
