import subprocess

import numpy as np
import pytest
from support import oracle
from support.games import actions, drawn, random_record, split_board

from keima.go import BLACK, EMPTY, WHITE, Game, legal_moves, sensible_moves
from keima.go.coordinates import from_vertex, to_vertex
from keima.go.record import Record
from keima.go.sgf import write_sgf
from keima.players.player import play_out, seats
from keima.players.policy import RandomPlayer


@pytest.mark.parametrize("ko", ["simple", "positional", "situational"])
@pytest.mark.parametrize(("size", "games"), [(5, 12), (6, 3), (9, 1)])
def test_random_games_agree_with_the_oracle(size, games, ko):
    for seed in range(games):
        record = random_record(size, seed, moves=150)
        boards, game = oracle.history(record), Game(size, 0.5, ko=ko)
        for turn, action in enumerate(record.actions, 1):
            game.play(action, lenient=True)
            legal = [oracle.legal(boards[: turn + 1], point, ko) for point in range(size**2)]
            eyes = np.array([boards[turn].is_eye(point) for point in range(size**2)])
            assert tuple(game.stones().ravel()) == boards[turn].stones
            assert legal_moves([game])[0].tolist() == legal
            assert sensible_moves([game])[0].tolist() == (legal & ~eyes).tolist()
            assert game.black_score() == boards[turn].black_area_lead() - 0.5


@pytest.mark.parametrize("size", range(5, 20))
def test_every_board_size_ends_as_the_oracle_does(size):
    record = random_record(size, seed=size)
    game, board = record.replay(), oracle.history(record)[-1]
    assert tuple(game.stones().ravel()) == board.stones
    assert game.black_score() == board.black_area_lead() - 7.5


def test_gnu_go_agrees_on_the_legal_moves(program):
    for seed in range(4):
        record = random_record(9, seed, moves=110)
        plays = [f"play {'BW'[n % 2]} {to_vertex(a, 9)}" for n, a in enumerate(record.actions)]
        script = "\n".join(["boardsize 9", *plays, "all_legal B", ""])
        command = [program("gnugo"), "--mode", "gtp"]
        answers = subprocess.run(command, input=script, capture_output=True, text=True).stdout
        ours = legal_moves([Game(9, ko="simple").after(record.actions)])
        assert "?" not in answers
        assert sorted(actions(answers.split("=")[-1], 9)) == np.flatnonzero(ours).tolist()


def test_a_move_without_liberties_is_legal_only_if_it_captures():
    game = drawn("""
        . O X . .
        O X . . .
        X . . . .
        . . . . O
        . . . O .
    """)
    assert not game.is_legal(from_vertex("E1", 5))
    game.play(from_vertex("A5", 5))
    assert game.stones()[0, 1] == game.stones()[1, 0] == EMPTY


@pytest.mark.parametrize(
    ("ko", "legal"), [("positional", False), ("situational", True), ("simple", True)]
)
def test_sending_two_and_returning_one(ko, legal):
    game, retake = Game(9, ko=ko).after(actions("B1 A2 C2 B2 D1 E5 A1 C1", 9)), from_vertex("B1", 9)
    assert game.is_legal(retake) == sensible_moves([game])[0, retake] == legal
    sixth = Game(9).after(game.actions[:6])
    assert (game.after([retake], lenient=True).stones() == sixth.stones()).all()
    if not legal:
        with pytest.raises(ValueError, match="repeats"):
            game.play(retake)


def test_a_game_ends_by_two_passes_or_at_the_cap():
    assert not Game(5).after([25, 0, 25]).is_over
    assert Game(5).after([0, 25, 25]).is_over
    assert Game(5, max_moves=3).after([0, 1, 2]).is_over


@pytest.mark.parametrize(
    ("komi", "result", "for_white"),
    [(7.5, "B+1.5", -1), (9, "0", 0), (9.5, "W+0.5", 1), (-3, "B+12", -1)],
)
def test_any_komi_is_scored_and_a_draw_is_a_draw(komi, result, for_white):
    game = split_board(komi, first=WHITE)
    record = Record.of(game, "a", "b")
    assert game.outcome() == for_white == -record.black_outcome
    assert f"RE[{result}]" in write_sgf(record)


def test_a_games_record_has_its_setup_stones_after_they_are_captured():
    rng = np.random.default_rng(0)
    for first in (BLACK, WHITE):
        game = Game(5, black=[0, 7, 12], white=[1, 24], first=first)
        while not game.is_over:
            game.play(*RandomPlayer().choose([game], [rng]))
            record = Record.of(game)
            assert (record.black_setup, record.white_setup) == ((0, 7, 12), (1, 24))
            assert record.first == first
    suicide = Game(5, black=[0], white=[2, 5, 6]).after([1], suicide=True)
    assert (suicide.stones()[0, 0], Record.of(suicide).black_setup) == (0, (0,))


def test_random_games_fill_the_board_before_they_end():
    games, player = [Game(7) for _ in range(20)], RandomPlayer()
    play_out(games, [seats(player, player)] * 20, [np.random.default_rng(n) for n in range(20)])
    finished = [game for game in games if game.passes == 2]
    assert len(finished) >= 18
    assert not sensible_moves(finished).any()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: Game(4),
        lambda: Game(20),
        lambda: Game(9, float("nan")),
        lambda: Game(9, ko="japanese"),
        lambda: Game(9, first=EMPTY),
        lambda: Game(9, black=[81]),
        lambda: Game(9, black=[3], white=[3]),
        lambda: Game(9, black=[0], white=[1, 9], first=BLACK),
        lambda: Game(9).play(-1),
        lambda: Game(9).play(82),
        lambda: Game(9).after([3, 3]),
        lambda: legal_moves([Game(9), Game(19)]),
    ],
)
def test_the_core_refuses_bad_arguments(mistake):
    with pytest.raises(ValueError, match=r"must|board|stone|batch|game|illegal"):
        mistake()


def test_a_refused_move_changes_nothing():
    game = Game(9).after([3])
    with pytest.raises(ValueError, match="occupied"):
        game.play(3)
    assert (game.actions, game.to_move) == ([3], WHITE)


def test_vertices_skip_the_letter_i():
    assert [from_vertex(v, 19) for v in ("A19", "j19", "T1", "PASS")] == [0, 8, 360, 361]
    assert all(from_vertex(to_vertex(action, 13), 13) == action for action in range(170))
    for vertex in ("I3", "K1", "A0", "A10", "", "7"):
        with pytest.raises(ValueError, match="not a point"):
            from_vertex(vertex, 9)
