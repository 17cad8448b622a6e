import re
import tarfile

import numpy as np
import pytest
from support import oracle
from support.games import actions, drawn

from benchmarks.ladders import ladders
from keima.go import BLACK, EMPTY, WHITE, Game, losing_ladder_moves
from keima.go.coordinates import from_vertex, to_vertex
from keima.go.planes import encode
from keima.go.record import Record
from keima.go.sgf import read_sgf

CAPTURE, ESCAPE = 44, 45


def marked(game, plane):
    return {to_vertex(point, game.size) for point in np.flatnonzero(encode([game])[0, plane])}


def public_file(public_data, archive, name):
    with tarfile.open(public_data / "sgf-tests" / f"{archive}.tar.bz2") as files:
        return files.extractfile(f"{archive}/{name}").read()


@pytest.mark.parametrize(("breaker", "works"), [("", True), ("R17", False), ("R3", True)])
def test_a_ladder_is_read_across_the_whole_board(breaker, works):
    game = Game(19, black=actions(f"C3 {breaker}", 19), white=actions("B3 C2 D2", 19), first=WHITE)
    assert ("C4" in marked(game, CAPTURE)) == works
    assert marked(game.after(actions("C4", 19)), ESCAPE) == (set() if works else {"D3"})


def test_the_benchmarks_ladders_are_as_it_says():
    for ladder in ladders(80):
        plane = ESCAPE if ladder.kind.startswith("running") else CAPTURE
        marks = encode([ladder.state.game()])[0, plane].ravel()
        assert marks[ladder.next_move] == ladder.should_go_on, ladder


def test_only_going_on_with_a_lost_ladder_is_a_losing_move():
    for ladder in ladders(80):
        losing = np.flatnonzero(losing_ladder_moves([ladder.state.game()])).tolist()
        assert losing == ([] if ladder.should_go_on else [ladder.next_move]), ladder


def test_a_short_ladder_or_one_of_few_stones_may_be_a_sacrifice():
    one = Game(19, black=actions("C3", 19), white=actions("B3 C2 D2 C4", 19))
    short = Game(7, black=actions("C3 D3 D4", 7), white=actions("B3 C2 D2 C4 E3 D5", 7))
    for game in (one, short):
        assert marked(game, ESCAPE) == set()
        assert not losing_ladder_moves([game]).any()


def test_capturing_a_chaser_is_an_escape():
    game = drawn("""
        . . . . . . .
        . . . . . . .
        . . X . . . .
        . X O . . . .
        . O X . . . .
        . . O O . . .
        . . . . . . .
    """)
    assert "D4" in marked(game, ESCAPE)


@pytest.mark.parametrize(("move", "atari"), [(59, "K13"), (55, "H12")])
def test_gnu_gos_ladder_game(public_data, move, atari):
    (record,) = read_sgf(public_file(public_data, "gnugo", "games/ladder1.sgf"))
    game = record.replay(move - 1)
    assert atari in marked(game, CAPTURE) | marked(game.after([game.pass_action]), CAPTURE)


def pachi_cases(public_data, name):
    """(title, record with the colour to move, the point, whether Pachi says the ladder works)"""
    text = public_file(public_data, "pachi", f"t-unit/{name}.t").decode()
    for title, size, body in re.findall(r"^% (.*)\n(?:%.*\n)?boardsize (\d+)([^%]+)", text, re.M):
        size, stones = int(size), [".XO".index(mark) for mark in re.findall("[XO.]", body)]
        ko = actions(" ".join(re.findall(r"^ko (\w+)", body, re.M)), size)
        cases = re.findall(r"^!?\w*ladder\w* +([bw]) +(\w+) +([01])", body, re.M)
        for colour, vertex, answer in cases if size >= 5 else ():
            record = set_up(size, stones[: size**2], " bw".index(colour), ko)
            yield title, record, from_vertex(vertex, size), answer == "1"


def set_up(size, stones, to_move, ko):
    """Where a stone has just taken a ko, that move is played."""
    for stone in ko:
        (taken,) = oracle.Board(size, stones).liberties(stone)
        stones[stone], stones[taken], to_move = EMPTY, to_move, 3 - to_move
    black, white = ([n for n, stone in enumerate(stones) if stone == c] for c in (BLACK, WHITE))
    return Record(size, 0, ko, black, white, to_move)


def test_pachis_ladders_that_an_atari_would_start(public_data):
    cases = list(pachi_cases(public_data, "wouldbe_ladder_any"))
    assert len(cases) == 6
    for title, record, atari, works in cases:
        assert encode([record.replay()])[0, CAPTURE].flat[atari] == works, title


@pytest.mark.parametrize(("name", "count"), [("ladder_any", 24), ("ladder", 25)])
def test_pachis_ladders_in_progress(public_data, name, count):
    """Pachi asks of one chain, and a plane speaks of all. The oracle answers both questions."""
    cases = list(pachi_cases(public_data, name))
    assert len(cases) == count
    for title, record, prey, works in cases:
        boards = oracle.history(record)
        escapes = [m for m in boards[-1].rescues(prey) if boards[-1].escapes_ladder(prey, m)]
        assert (not escapes) == works, title
        assert (encode([record.replay()], 49)[0] == oracle.planes(boards)).all(), title
