import io
import re
from unittest.mock import patch

import pytest
from support.commands import call

from keima.go.coordinates import from_vertex
from keima.go.sgf import read_sgf
from keima.go.sgf_tree import read_tree
from keima.players.parsing import parse_player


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
    assert "<script>" not in page
    assert "points are estimated by rollouts" in page
    loss = float(re.search(r"Black lost (\S+) points", page)[1])
    played, best = map(float, re.findall(r"<td>([+-][\d.]+)</td>", page)[:2])
    assert loss == pytest.approx(best - played)
    nodes = read_tree((tmp_path / "game.review.sgf").read_bytes())
    first, better = (node.properties for node in nodes if node.parent == 0)
    assert (first["B"], first["BM"], better["B"]) == ([""], ["1"], ["ba"])


def test_the_default_review_names_a_move_in_the_corner_and_no_sound_move(tmp_path):
    moves = "B[pd];W[dp];B[pp];W[dd];B[fc];W[cf];B[aa];W[qf];B[nc];W[rd];B[qc];W[qi];B[fq];W[cn]"
    (tmp_path / "game.sgf").write_text(f"(;SZ[19]KM[7.5];{moves})")
    call("review", tmp_path / "game.sgf", "--player=alphago,sims=100,threads=1")
    headings = re.findall(r"<h2>(Move .*?)</h2>", (tmp_path / "game.html").read_text())
    assert headings == ["Move 7: Black played A19"]


def test_a_folder_is_reviewed_past_a_damaged_game(tmp_path):
    for name, game in {"a": "(;SZ[5];B[", "b": "(;SZ[5];B[cc]C[mine])"}.items():
        (tmp_path / f"{name}.sgf").write_text(game)
    for _ in range(2):  # its own files are not reviewed
        result = call("review", tmp_path, "--player=alphago,sims=4,threads=1", status=2)
        assert "1 of 2 games could not be reviewed" in result.stderr
    assert (tmp_path / "b.html").exists()
    assert "C[mine\n\nBlack wins" in (tmp_path / "b.review.sgf").read_text()


def test_a_game_is_resumed_at_a_level(tmp_path):
    (begun := tmp_path / "begun.sgf").write_text(text := "(;SZ[7]KM[9]PW[You];B[dd];W[cc])")
    with patch("sys.stdin", io.StringIO("")):
        call("play", "--resume", begun, "--level=1", "--out=game.sgf", cwd=tmp_path)
    record = next(read_sgf((tmp_path / "game.sgf").read_bytes()))
    assert (record.actions[:2], len(record.actions), record.komi) == ((24, 16), 3, 9)
    assert (record.black, begun.read_text()) == ("alphago,level=1", text)
    assert parse_player("alphago,sims=400,seconds=1,level=1").budget(False) == ""
    assert "Use 1 to 8" in call("play", "--level=9", cwd=tmp_path, status=2).stderr


def test_two_passes_end_the_game_and_it_is_scored(tmp_path):
    shown, record = play(tmp_path, "pass\n" * 60, "--size=5", "--colour=white", "--komi=0.5")
    assert (record.black, record.white, record.result) == ("uct,sims=50,threads=1", "You", "B+24.5")
    assert "B+24.5, by Chinese rules" in shown
