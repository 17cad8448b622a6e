import io
import re
from unittest.mock import patch

import pytest
from support.commands import call
from support.positions import THROWN_AWAY

from keima.go.coordinates import from_vertex
from keima.go.game_file import parse_game
from keima.go.sgf import read_sgf
from keima.go.sgf_tree import read_tree, write_tree
from keima.players.analysis.positions import Analyser
from keima.players.analysis.review import review_game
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


QUICK = "--player=alphago,sims=16,threads=1"


def names_in(folder):
    return sorted(file.name for file in folder.iterdir())


def test_a_review_replaces_only_what_it_wrote_for_the_same_game(tmp_path):
    (tmp_path / "a.html").write_text("my own page")
    (tmp_path / "a.sgf").write_text("(;SZ[5]PB[Lower];B[cc])")
    (tmp_path / "a.SGF").write_text("(;SZ[5]PB[Upper];B[cc])")
    for _ in range(2):
        call("review", tmp_path, QUICK)
        assert names_in(tmp_path) == [
            *("a-2.html", "a-2.review.sgf", "a-3.html", "a-3.review.sgf"),
            *("a.SGF", "a.html", "a.sgf"),
        ]
    assert (tmp_path / "a.html").read_text() == "my own page"
    assert "Lower" in (tmp_path / "a-3.html").read_text()

    (edited := tmp_path / "a-3.review.sgf").write_text(mine := edited.read_text() + "\n")
    call("review", tmp_path / "a.sgf", QUICK)
    assert (edited.read_text(), (tmp_path / "a-3-2.review.sgf").exists()) == (mine, True)


def test_every_game_of_a_file_is_reviewed(tmp_path):
    (tmp_path / "a.sgf").write_text("(;SZ[5]PB[One];B[cc])(;SZ[5];B[zz])(;SZ[5]PB[Three];B[cc])")
    printed = call("review", tmp_path / "a.sgf", QUICK, status=2).stderr
    assert "1 of 3 games could not be reviewed" in printed
    assert "One" in (tmp_path / "a.html").read_text()
    assert "Three" in (tmp_path / "a-game-3.html").read_text()


def test_a_second_review_keeps_the_users_notes_and_no_others(tmp_path):
    (tmp_path / "a.sgf").write_text(THROWN_AWAY.replace("B[aa]", "B[aa]BM[1]V[3]"))
    call("review", tmp_path / "a.sgf", QUICK)
    nodes = read_tree((tmp_path / "a.review.sgf").read_bytes())
    nodes[1].properties["C"][0] += "\n\nI agree."
    nodes[-1].properties["TR"] = ["aa"]
    (tmp_path / "b.sgf").write_bytes(write_tree(nodes))
    call("review", tmp_path / "b.sgf", QUICK, "--mistakes=0")
    assert re.search(
        r"found \d mistakes?, and this page shows 0", (tmp_path / "b.html").read_text()
    )
    text = (tmp_path / "b.review.sgf").read_text()
    counted = (
        "Black wins",
        "I agree.",
        "Mine.",
        "TR[aa]",
        "BM[1]",
        "V[3]",
        "engine's line",
        "lost",
    )
    assert [text.count(each) for each in counted] == [10, 1, 1, 1, 1, 1, 0, 0]


def test_the_graph_has_the_figures_of_each_mistake():
    state, _ = parse_game(b"(;SZ[9]KM[6.5];B[ee];W[aa];B[ai];W[ia];B[ii];W[cc])", "chinese", "")
    analyser = Analyser.of(parse_player("alphago,from=shipped,sims=16"), 9)
    # As for an external engine, a mistake then counts even if the next one undoes it.
    with patch("keima.players.analysis.review._needs_caution", return_value=False):
        *_, review = review_game(analyser, state)
    turns = {mistake.turn for mistake in review.mistakes}
    assert any(turn + 1 in turns for turn in turns)
    for mistake in review.mistakes:
        before, after = (point.black_lead for point in review.points[mistake.turn :][:2])
        assert mistake.loss == pytest.approx(abs(before - after))


def test_a_review_keeps_the_bytes_of_guessed_text_or_reads_a_named_encoding(tmp_path):
    (tmp_path / "a.sgf").write_bytes("(;SZ[5]PB[柯洁];B[cc])".encode("gbk"))
    call("review", tmp_path / "a.sgf", QUICK)
    assert "PB[柯洁]".encode("gbk") in (tmp_path / "a.review.sgf").read_bytes()
    call("review", tmp_path / "a.sgf", QUICK, "--encoding=gbk")
    assert "PB[柯洁]".encode() in (tmp_path / "a.review.sgf").read_bytes()
    assert "no encoding 'hex'" in call("review", tmp_path, "--encoding=hex", status=2).stderr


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
