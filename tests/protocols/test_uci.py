"""keima uci and usi, driven by python-chess and cshogi, and matches against the Stockfishes."""

import io
import json
import re
import subprocess
import sys

import chess
import chess.engine
import chess.pgn
import cshogi
import pytest
from cshogi import CSA
from cshogi.usi import Engine
from support.commands import call, refusal, run

from keima.frontends.protocols.uci import UciServer
from keima.players.parsing import parse_player
from keima.stages.recipe import load_recipe
from keima.stages.zero.networks import new_network

_HIDE = (
    "import sys; sys.modules['pyspiel'] = None; from keima.frontends.cli.main import main; main()"
)
WITHOUT_EXTRA = (sys.executable, "-c", _HIDE)


def converse(game, *lines):
    """The lines that the server answers, up to the end of its input."""
    UciServer(game, parse_player("uniform"), responses := io.StringIO()).serve(lines)
    return responses.getvalue().splitlines()


def best_moves(lines):
    return [line.split()[1] for line in lines if line.startswith("bestmove")]


def untrained(game, folder):
    new_network(load_recipe(f"{game}-quick")).save(folder)
    return f"zero,from={folder}"


def test_python_chess_plays_a_whole_game(tmp_path):
    board, command = chess.Board(), ["keima", "uci", untrained("chess", tmp_path)]
    with chess.engine.SimpleEngine.popen_uci(command, timeout=120) as engine:
        while not board.is_game_over():
            played = engine.play(board, chess.engine.Limit(nodes=8), ponder=board.ply() < 6)
            assert played.move in board.legal_moves
            board.push(played.move)
        mate = chess.Board("6k1/5ppp/8/8/8/8/8/R5K1 w - - 0 1")
        with engine.analysis(mate) as analysis:
            found = next(info for info in analysis if "pv" in info)
    assert board.ply() > 3
    assert found["pv"][0].uci() == "a1a8"
    assert found["score"].white().score() > 1000


def test_cshogi_plays_a_whole_game(tmp_path):
    script = tmp_path / "keima-usi"
    script.write_text("#!/bin/sh\nexec keima usi\n")
    script.chmod(0o755)
    engine, board, moves = Engine(str(script)), cshogi.Board(), []
    assert engine.name.endswith("(no network)")
    engine.isready()
    engine.usinewgame()
    while not board.is_game_over():
        engine.position(moves)
        move, _ = engine.go(nodes=8, byoyomi=60_000)
        assert move in map(cshogi.move_to_usi, board.legal_moves)
        board.push_usi(move)
        moves.append(move)
    engine.position(moves)
    assert engine.go(byoyomi=100) == ("resign", None)
    engine.gameover("lose")
    engine.quit()


def test_it_says_that_it_has_no_network(capsys):
    lines = converse("chess", "uci", "go nodes 5")
    assert "uniform evaluator" in capsys.readouterr().err
    assert lines[3] == "uciok"
    assert lines[4].startswith("info string No model is named")
    assert " nodes 5 " in lines[-2]


def test_odd_commands():
    commands = (
        "\udcff nonsense",
        "joho isready",
        "position startpos moves e2e5",
        "go nodes 5",
        "position fen 7k/5Q2/6K1/8/8/8/8/8 b - - 0 1",
        "go depth 1",
        "position startpos moves" + " g1f3 g8f6 f3g1 f6g8" * 3,
        "go wtime -5 btime x searchmoves h2h3",
        "go infinite searchmoves a2a3",
        "isready",
        "stop",
        "go ponder movetime 1 searchmoves b2b3",
        "ponderhit",
    )
    text = "".join(f"{line}\n" for line in commands).encode(errors="surrogateescape")
    output = subprocess.check_output(["keima", "uci"], input=text, timeout=120)
    lines = output.decode().splitlines()
    assert lines[:2] == [
        "readyok",
        "info string Cannot set up the position: 'e2e5' is not a legal move.",
    ]
    assert best_moves(lines) == ["0000", "0000", "h2h3", "a2a3", "b2b3"]
    assert lines.count("readyok") == 2


def test_usi_declares_a_win_and_avoids_an_ending_that_a_gui_does_not_know():
    start = "position sfen 1+R+B3+B+R1/GGG3SSS/PPPP{}PP2/{}/9/k8/9/9/9 b G 1"
    positions = start.format("1", "4K4"), start.format("K", "9")
    lines = converse("shogi", positions[0], "go nodes 200", positions[1], "go nodes 200")
    first, second = best_moves(lines)
    assert first not in ("5d5c", "resign")
    assert second == "win"


def test_usi_takes_a_handicap_and_solves_no_problems():
    start = "position sfen lnsgkgsnl/9/ppppppppp/9/9/9/PPPPPPPPP/1B5R1/LNSGKGSNL w - 1 moves 5a4b"
    lines = converse("shogi", start, "go mate infinite", "go nodes 1 searchmoves 7g7f")
    assert (lines[0], best_moves(lines)) == ("checkmate notimplemented", ["7g7f"])


@pytest.mark.parametrize(
    ("peer", "game"),
    [("stockfish", "chess"), pytest.param("fairy-stockfish", "shogi", marks=pytest.mark.slow)],
)
def test_a_stockfish_enters_a_match_and_wins(program, tmp_path, peer, game):
    program(peer)
    command = ("match", "uniform,sims=4", f"{peer},depth=6", "--games=2", "--workers=1", "--json")
    result = json.loads(call(*command, "--out", tmp_path).stdout)
    assert (result["game"], result["win_rate"], result["endings"]["checkmate"]) == (game, 0, 2)
    if game == "chess":
        with (tmp_path / "pgn/00000.pgn").open() as file:
            assert chess.pgn.read_game(file).end().board().is_checkmate()
    else:
        assert CSA.Parser.parse_file(str(tmp_path / "csa/00000.csa"))[0].win == cshogi.WHITE_WIN


def test_any_engine_enters_a_match_on_the_clock_and_a_bad_one_forfeits(tmp_path):
    (bad := tmp_path / "bad.py").write_text(
        "for line in open(0):\n"
        "    answers = {'usi': 'usiok', 'isready': 'readyok', 'go': 'bestmove 5e5e'}\n"
        "    print(answers.get(line.split()[0], ''), flush=True)\n"
    )
    players = (f"usi:{sys.executable} {bad}", "usi:keima usi uniform,sims=2")
    options = ("--games=2", "--clock=600", "--workers=1", "--out", tmp_path / "match")
    result = call("match", *players, *options).stdout
    assert "2 by forfeit" in result
    assert result.count("played the illegal move '5e5e'") == 2


def test_mistakes_are_named(tmp_path):
    shogi = untrained("shogi", tmp_path)
    assert "plays shogi. Name a player of chess" in refusal("uci", shogi)
    assert "plays shogi. Name a player of Go" in refusal("gtp", shogi)
    assert "Name zero or uniform" in refusal("usi", "random")
    assert "uct plays Go" in call("match", shogi, "uct", status=2).stderr
    assert "are for Go" in call("match", "uniform", "random", "--komi=3", status=2).stderr
    assert "has no skill 21" in call("match", "uniform", "stockfish,skill=21", status=2).stderr


def test_without_the_extra_it_says_how_to_install_it_and_go_is_unaffected(tmp_path):
    for command in (["uci"], ["match", "uniform", "random"], ["init", "--recipe=shogi-quick"]):
        (line,) = run(*WITHOUT_EXTRA, *command, cwd=tmp_path, status=2).stderr.splitlines()
        assert line.endswith("pip install 'open-spiel>=2.0.2,<3'")
    assert list(tmp_path.iterdir()) == []
    played = subprocess.check_output(
        [*WITHOUT_EXTRA, "gtp", "random"], input="genmove b\n", text=True
    )
    assert re.fullmatch(r"= [A-T]\d+\n\n", played)


@pytest.mark.slow
def test_without_the_extra_a_match_of_go_is_played(tmp_path):
    assert (
        "9x9" in run(*WITHOUT_EXTRA, "match", "random", "random", "--games=2", cwd=tmp_path).stdout
    )
