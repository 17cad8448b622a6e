"""A game as text, as a picture and as a pickle."""

import copy
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from support.games import actions, drawn, random_record

from keima.go import WHITE, Game, legal_moves
from keima.go.planes import encode, encode_history
from keima.pipeline.workspace.code import Sources
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table

SVG = "{http://www.w3.org/2000/svg}"


def pickled(game):
    return pickle.loads(pickle.dumps(game))


def observed(game):
    plain = game.size, game.komi, game.actions, game.to_move, game.passes, game.is_over
    arrays = game.stones(), game.setup(), legal_moves([game]), encode([game], 49)
    history = encode_history([game], np.zeros(1, np.uint8))
    return plain, [each.tolist() for each in (*arrays, history)]


def test_a_game_prints_as_a_board():
    game = Game(5, 0.5).after(actions("C3 B4", 5))
    assert str(game).splitlines() == [
        "   A B C D E",
        " 5 . . . . . 5",
        " 4 .(O). . . 4",
        " 3 . . X . . 3",
        " 2 . . . . . 2",
        " 1 . . . . . 1",
        "   A B C D E",
        "5x5, komi 0.5, after move 2 (B4), Black to move",
    ]


def test_the_repr_is_one_line():
    assert repr(Game(first=WHITE)) == "<Game 19x19, komi 7.5, White to move>"
    assert repr(Game(5, 7).after([25, 25])) == "<Game 5x5, komi 7, after move 2 (pass), over>"


def test_the_picture_is_a_document_that_styles_all_its_shapes():
    picture = ElementTree.fromstring(Game(9, black=[0]).after(actions("E5 C2", 9))._repr_svg_())
    circles = [(c.get("class"), c.get("cx"), c.get("cy")) for c in picture.iter(f"{SVG}circle")]
    assert circles == [
        ("black", "0", "0"),
        ("black", "4", "4"),
        ("white", "2", "7"),
        ("last", "2", "7"),
    ]
    style = picture.findtext(f"{SVG}style")
    kinds = {shape.get("class") for shape in picture} - {None}
    assert [kind for kind in kinds if f".board .{kind} {{" not in style] == []


def test_only_the_report_depends_on_how_a_board_is_drawn():
    sources = Sources()
    for stage in stage_table(load_recipe("quick")):
        assert ("keima/go/svg.py" in sources.listing(stage)) == (stage.name == "report")


@pytest.mark.parametrize("duplicate", [pickled, copy.copy, copy.deepcopy])
@pytest.mark.parametrize("ko", ["simple", "positional", "situational"])
def test_a_duplicate_goes_on_as_the_original_does(ko, duplicate):
    """Both games are played on, since the ko rule and `max_moves` show only in later moves."""
    for seed in range(12):
        game, moves = Game(5, -2.25, ko=ko, max_moves=120), random_record(5, seed, 150).actions
        for action in moves[: seed * 5]:
            game.play(action, lenient=True)
        other = duplicate(game)
        for action in moves[seed * 5 :]:
            assert observed(other) == observed(game)
            game.play(action, lenient=True)
            assert other.turn == game.turn - 1
            other.play(action, lenient=True)


@pytest.mark.parametrize("moves", ["", "A5", "A5 pass", "pass A5", "pass A5 pass"])
def test_a_pickle_keeps_setup_stones_that_were_captured_or_lost_by_suicide(moves):
    start = drawn(".OX.. XX... ..... ..... ...O.", first=WHITE)
    game = start.after(actions(moves, 5), suicide=True)
    assert observed(pickled(game)) == observed(game)
    assert pickled(game).setup().tolist() == start.stones().tolist()


@pytest.mark.parametrize("passes", [0, 1, 2])
def test_a_pickle_keeps_a_game_resumed(passes):
    game = Game(5).after([12, 25, 25])
    game.resume()
    restored = pickled(game.after([25] * passes))
    assert (restored.turn, restored.passes, restored.is_over) == (3 + passes, passes, passes == 2)
