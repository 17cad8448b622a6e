"""The rules and the actions, against known counts and against two other libraries."""

from collections import Counter

import chess
import cshogi
import numpy as np
import pytest
from support.pieces import after, few_pieces, random_action

from keima.games.chess_shogi.chess import Chess
from keima.games.chess_shogi.shogi import Shogi
from keima.go import BLACK, WHITE

KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
MATSURI = "l6nl/5+P1gk/2np1S3/p1p4Pp/3P2Sp1/1PPb2P1P/P5GS1/R8/LN4bKL w RGgsn5p 1"
MOST_MOVES = "R8/2K1S1SSk/4B4/9/9/9/9/9/1L1L1L3 b RBGSNLP3g3n17p 1"


def perft(position, depth):
    if depth == 1:
        return len(position.legal_actions)
    return sum(perft(position.after([action]), depth - 1) for action in position.legal_actions)


@pytest.mark.parametrize(
    ("kind", "start", "depth", "count"),
    [
        (Chess, "", 4, 197_281),
        (Chess, KIWIPETE, 3, 97_862),
        (Chess, "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 w - - 0 1", 4, 43_238),
        (Chess, "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1", 3, 9_467),
        (Chess, "r2q1rk1/pP1p2pp/Q4n2/bbp1p3/Np6/1B3NBn/pPPP1PPP/R3K2R b KQ - 0 1", 3, 9_467),
        (Chess, "rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8", 3, 62_379),
        (Shogi, "", 3, 25_470),
        (Shogi, MATSURI, 2, 28_684),
        (Shogi, MOST_MOVES, 2, 105_677),
        pytest.param(Chess, "", 5, 4_865_609, marks=pytest.mark.slow),
        pytest.param(Shogi, "", 4, 719_731, marks=pytest.mark.slow),
        pytest.param(Shogi, MATSURI, 3, 4_809_015, marks=pytest.mark.slow),
    ],
)
def test_perft(kind, start, depth, count):
    assert perft(kind(start), depth) == count


def walk(kind, games):
    """Each position of seeded random games, with its legal moves, and then the move played."""
    for seed in range(games):
        rng = np.random.default_rng(seed)
        position = kind(KIWIPETE if kind is Chess and seed % 2 else "", move_cap=120)
        while not position.is_over:
            moves = {position.text(action): action for action in position.legal_actions}
            assert len(moves) == len(position.legal_actions)
            assert all(
                kind.encoding.encode(*kind.encoding.decode(action)) == action
                for action in moves.values()
            )
            action = random_action(position, rng)
            yield position, moves, position.text(action)
            position.play(action)


GAMES = pytest.mark.parametrize("games", [40, pytest.param(2000, marks=pytest.mark.slow)])


@GAMES
def test_every_chess_move_has_its_own_action(games):
    seen = Counter()
    for position, moves, played in walk(Chess, games):
        if not position.turn:
            board = chess.Board(position.fen())
        assert position.fen() == board.fen(en_passant="xfen")
        assert set(moves) == {move.uci() for move in board.legal_moves}
        for move in board.legal_moves:
            seen["castling", board.turn] += board.is_castling(move)
            seen["en passant", board.turn] += board.is_en_passant(move)
            seen["underpromotion", board.turn] += move.promotion not in (None, chess.QUEEN)
        board.push_uci(played)
    assert len(+seen) == 6


@GAMES
def test_every_shogi_move_has_its_own_action(games):
    seen = Counter()
    for position, moves, played in walk(Shogi, games):
        if not position.turn:
            board = cshogi.Board()
        assert cshogi.Board(position.fen()).sfen() == board.sfen()
        assert set(moves) == set(map(cshogi.move_to_usi, board.legal_moves))
        seen.update((move[:2] if "*" in move else move[4:], board.turn) for move in moves)
        board.push_usi(played)
    assert len(seen) == 2 * (7 + 2)


def test_actions_are_the_papers_and_face_the_mover():
    assert (len(Chess.encoding), len(Shogi.encoding)) == (8 * 8 * 73, 9 * 9 * 139)
    assert Chess().parse("e2e4") == after(Chess(), "a2a3").parse("e7e5") == (6 * 8 + 4) * 73 + 1
    assert Shogi().parse("7g7f") == after(Shogi(), "1g1f").parse("3c3d") == (6 * 9 + 2) * 139
    promoting = Chess("4k3/P7/8/8/8/8/8/4K3 w - - 0 1")
    assert [promoting.parse(f"a7a8{piece}") % 73 for piece in "qnbr"] == [0, 65, 68, 71]
    assert Shogi(MOST_MOVES).parse("R*5e") == 40 * 139 + 138


SHUFFLE = "g1f3 g8f6 f3g1 f6g8 "
CHECKS = "2b1b 1d2d 1b2b 2d1d "
ROOK = "9/7R1/9/8k/9/9/9/9/K8 b - 1"


@pytest.mark.parametrize(
    ("kind", "start", "moves", "ending", "outcome"),
    [
        (Chess, "", "f2f3 e7e5 g2g4 d8h4", "checkmate", -1),
        (Chess, "", "e2e4 f7f6 d2d4 g7g5 d1h5", "checkmate", -1),
        (Chess, "7k/8/6K1/5Q2/8/8/8/8 w - - 0 1", "f5f7", "stalemate", 0),
        (Chess, "7k/8/8/8/8/8/1r6/KN6 w - - 0 1", "a1b2", "dead_position", 0),
        (Chess, "", SHUFFLE * 2, "repetition", 0),
        (Chess, "7k/8/8/8/8/8/8/KR6 w - - 99 80", "b1b2", "fifty_moves", 0),
        (Chess, "7k/8/6K1/8/8/8/8/1R6 w - - 99 80", "b1b8", "checkmate", -1),
        (Shogi, "4k4/9/4P4/9/9/9/9/9/4K4 b G 1", "G*5b", "checkmate", -1),
        (Shogi, "4k4/9/9/9/9/9/4p4/9/4K4 w g 2", "G*5h", "checkmate", -1),
        (Shogi, "", "2h3h 8b7b 3h2h 7b8b " * 3, "repetition", 0),
        (Shogi, ROOK, CHECKS * 3, "repetition", -1),
        (Shogi, "9/8R/9/8k/9/9/9/9/K8 w - 2", "1d2d 1b2b 2d1d 2b1b " * 3, "repetition", 1),
        (Shogi, "9/9/9/K8/9/9/8k/9/9 b - 1", "9d9c", "impasse", 0),
    ],
)
def test_endings(kind, start, moves, ending, outcome):
    *earlier, last = moves.split()
    before = after(kind(start), " ".join(earlier))
    assert (before.is_over, before.ending()) == (False, "")
    end = after(before, last)
    assert (end.is_over, end.ending(), end.outcome()) == (True, ending, outcome)


def test_a_pawn_may_not_be_dropped_to_mate():
    position = Shogi("7nk/9/7G1/9/9/9/9/9/4K4 b PL 1")
    assert after(position, "L*1b").ending() == "checkmate"
    with pytest.raises(ValueError, match="not a legal move"):
        position.parse("P*1b")


@pytest.mark.parametrize(("lead", "outcome"), [(None, 0), (1, -0.5), (2, 0)])
def test_the_cap_draws_or_adjudicates(lead, outcome):
    end = after(Chess(move_cap=3, winning_lead=lead), "e2e4 d7d5 e4d5")
    assert (end.is_over, end.to_move, end.material_lead()) == (True, BLACK, -1)
    assert end.outcome() == outcome


def test_a_captured_shogi_piece_counts_twice():
    end = after(Shogi(), "7g7f 3c3d 8h2b+")
    assert (end.to_move, end.hand(), end.material_lead()) == (WHITE, ["B"], -18)


@pytest.mark.parametrize(
    ("kind", "start", "fault"),
    [
        (Chess, "hello", "not a valid FEN"),
        (Chess, "k7/8/K7 w - - 0 1", "not 8 by 8"),
        (Chess, "k7/8/8/8/8/8/8/K8 w - - 0 1", "not 8 by 8"),
        (Chess, "k6X/8/8/8/8/8/8/K7 w - - 0 1", "'X' is not a piece"),
        (Chess, "8/8/8/8/8/8/8/KR6 w - - 0 1", "one king"),
        (Chess, "k6P/8/8/8/8/8/8/K7 w - - 0 1", "first or last rank"),
        (Chess, "k7/8/8/8/8/8/R7/K7 w - - 0 1", "in check"),
        (Shogi, "4k4/9/9/9/9/9/9/9/4K4 b 19P 1", "more pieces"),
        (Shogi, "4k4/9/9/9/9/9/9/9/+G3K4 b - 1", "not a piece"),
        (Shogi, "4k4/9/9/9/9/9/9/9/4K4 b K 1", "not a valid SFEN"),
        (Shogi, "4k4/9/9/9/4r4/9/9/9/4K4 w - 2", "in check"),
    ],
)
def test_a_bad_start_is_refused(kind, start, fault):
    with pytest.raises(ValueError, match=fault):
        kind(start)


def test_rights_that_the_pieces_deny_are_dropped():
    assert Chess("4k2r/8/8/3P4/8/8/8/4K3 w KQkq e6").fen() == "4k2r/8/8/3P4/8/8/8/4K3 w k - 0 1"
    assert Chess("4k3/8/8/3Pp3/8/8/8/4K3 w - e6 0 9").parse("d5e6")


@pytest.mark.parametrize("kind", [Chess, Shogi])
def test_starts_with_few_pieces_can_be_played(kind):
    starts = [kind(few_pieces(kind, np.random.default_rng(seed))) for seed in range(60)]
    assert not any(start.is_over for start in starts)
    assert {start.to_move for start in starts} == {BLACK, WHITE}
    assert 6 < np.mean([sum(map(bool, start.board())) for start in starts]) < 16


@pytest.mark.parametrize("hand", ["2G", "G", "4G"])
@pytest.mark.parametrize(
    "camp", ["+R+B2K2+B1/LLLL1NNN1", "+R+B2K2+B1/LLLL1NN2", "+R+B2Kr1+B1/LLLL1NNN1"]
)
def test_declarations_agree_with_cshogi(camp, hand):
    start = f"{camp}/9/9/9/9/k8/9/9 b {hand}4P 1"
    for sfen in (start, cshogi.rotate_sfen(start)):
        assert Shogi(sfen).may_declare() == cshogi.Board(sfen).is_nyugyoku()
    assert Shogi(start).may_declare() == (camp.endswith("K2+B1/LLLL1NNN1") and hand != "G")
