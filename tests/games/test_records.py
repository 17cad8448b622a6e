"""PGN and CSA, as two other libraries read them."""

import io
from dataclasses import replace

import chess.pgn
import cshogi
import numpy as np
import pytest
from cshogi import CSA
from support.pieces import after, few_pieces, random_action, record_of

from keima.games.chess_shogi.chess import Chess
from keima.games.chess_shogi.records import write_csa, write_pgn
from keima.games.chess_shogi.shogi import Shogi

NAME = 'zero,from=runs/"a"\\é'


def random_game(kind, seed):
    rng = np.random.default_rng(seed)
    position = kind(few_pieces(kind, rng) if seed % 2 else "", move_cap=200)
    while not position.is_over:
        position.play(random_action(position, rng))
    return position


@pytest.mark.parametrize("seed", range(10))
def test_pgn(seed):
    end = random_game(Chess, seed)
    text = write_pgn(record_of(end, "second\nline", "first"), "so} it ended")
    game = chess.pgn.read_game(io.StringIO(text))
    assert game.errors == []
    assert (game.headers["White"], game.headers["Black"]) == ("first", "second line")
    assert game.end().board().fen(en_passant="xfen") == end.fen()
    assert game.end().comments[0].split() == ["so)", "it", "ended"]
    moves = chess.Board(game.board().fen()).variation_san(game.mainline_moves())
    assert moves.replace("...", "... ").split() == text.split("\n\n")[1].split("{")[0].split()


def test_pgn_results_and_names():
    mate = record_of(after(Chess(), "f2f3 e7e5 g2g4 d8h4"), NAME, "first")
    assert write_pgn(mate).endswith("\n1. f3 e5 2. g4 Qh4# 0-1\n")
    assert r'[Black "zero,from=runs/\"a\"\\é"]' in write_pgn(mate)
    late = write_pgn(replace(mate, actions=mate.actions[:3], result="W+T"))
    assert '[Result "1-0"]\n[Termination "time forfeit"]' in late


@pytest.mark.parametrize("seed", range(0, 20, 2))
def test_csa(seed):
    end = random_game(Shogi, seed)
    record = record_of(end, NAME, "second")
    (game,) = CSA.Parser.parse_str(write_csa(record, "a remark"))
    board = cshogi.Board(game.sfen)
    for move in game.moves:
        assert board.is_legal(move)
        board.push(move)
    assert board.sfen() == cshogi.Board(end.fen()).sfen()
    assert game.names == [NAME.replace(",", ";"), "second"]
    assert game.win == {"B+": cshogi.BLACK_WIN, "W+": cshogi.WHITE_WIN, "0": 0}[record.result]


@pytest.mark.parametrize(
    ("result", "word"), [("W+R", "%TORYO"), ("W+T", "%TIME_UP"), ("W+F", "%+ILLEGAL_ACTION")]
)
def test_csa_says_how_a_game_was_stopped(result, word):
    record = replace(record_of(after(Shogi(), "7g7f 3c3d"), "a", "b"), result=result)
    assert write_csa(record).splitlines()[-3:] == ["+7776FU", "-3334FU", word]
