import json
import math
import re
import shutil
import threading
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from support.commands import run
from support.gtp import gtp, gtp_thread

from keima.go import Game
from keima.go.coordinates import from_vertex, to_vertex
from keima.models.resolve import shipped_models
from keima.players.engine.session import MOST_VISITS, SearchSession
from keima.players.policy import RandomPlayer

ALPHAGO = f"alphago,from={shipped_models(9)},threads=1"


@pytest.fixture
def engine():
    with gtp_thread(f"{ALPHAGO},sims=100") as engine:
        yield engine


class SimulatedClock:
    """Time passes only while the search runs: 1/200 s a simulation, and 1/100 s a call."""

    def __init__(self):
        self.seconds, self._changed = 0.0, threading.Condition()

    def run(self, real_run, session, simulations=MOST_VISITS, seconds=math.inf):
        done = real_run(session, math.ceil(min(simulations, seconds * 200)))
        with self._changed:
            self.seconds += done / 200 + 0.01
            self._changed.notify_all()
        return done

    def wait(self, seconds):
        with self._changed:
            until = self.seconds + seconds
            assert self._changed.wait_for(lambda: self.seconds >= until, 60), "it is not searching"


@pytest.fixture
def clock(monkeypatch):
    clock, real_run = SimulatedClock(), SearchSession.run
    monkeypatch.setattr(SearchSession, "run", lambda *a, **k: clock.run(real_run, *a, **k))
    monkeypatch.setattr(time, "monotonic", lambda: clock.seconds)
    return clock


def test_the_command_frames_its_answers_and_prints_nothing_else():
    with gtp("alphago,from=shipped,uses=r,sims=9", "--gtp-version=0.17") as engine:
        engine.send("7 name\r\n\n# a comment\n \t\n8 frobnicate\n9\tprotocol_version # which?\n")
        lines = [engine.line() for _ in range(6)]
        assert lines == ["=7 Keima", "", "?8 unknown command", "", "=9 2", ""]
        assert engine("version") == "0.17"
        assert engine.ask("boardsize 4") == "? unacceptable size"
        assert re.fullmatch(r"[A-J][1-9]", engine("boardsize 9", "genmove b"))
        assert "from 5 to 19 lines" in engine.quit()


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("boardsize 19", "unacceptable size"),
        ("boardsize nine", "syntax error"),
        ("komi nan", "syntax error"),
        ("play B", "syntax error"),
        ("play green D4", "syntax error"),
        ("play B Z99", "invalid vertex"),
        ("play W B1", "illegal move"),
        ("fixed_handicap 10", "invalid number of stones"),
        ("fixed_handicap 2", "board not empty"),
        ("loadsgf nowhere.sgf", "cannot load file: No such file or directory"),
        ("final_status_list undead", "syntax error"),
        ("kgs-rules house", "unknown rules"),
        ("kgs-time_settings hourglass 1", "syntax error"),
        ("lz-analyze b 10 avoid b d4", "syntax error"),
    ],
)
def test_a_bad_command_keeps_the_position_history_komi_and_rules(engine, command, error):
    engine.set_up_board_s(2.5, "kgs-rules japanese")
    board, stones = engine("showboard"), engine.stones()
    assert engine.ask(command) == f"? {error}"
    assert (engine("showboard"), engine("final_score")) == (board, "W+2.5")
    engine("undo")
    assert stones.keys() - engine.stones().keys() == {"H9"}


@pytest.mark.parametrize(
    ("command", "error"),
    [
        ("undo", "cannot undo"),
        ("set_free_handicap D4 D4", "bad vertex list"),
        ("set_free_handicap D4 pass", "bad vertex list"),
    ],
)
def test_a_bad_command_keeps_the_board_empty(engine, command, error):
    assert engine.ask(command) == f"? {error}"
    assert engine.stones() == {}


def test_every_listed_command_gives_the_answer_that_gtp_specifies(engine, tmp_path):
    (tmp_path / "a.sgf").write_text("(;SZ[9]KM[7.5];B[ee])")
    listed, vertex = engine("list_commands").split(), "[A-J][1-9]"
    script = [
        ("protocol_version", "2"),
        ("name", "Keima"),
        ("version", "1"),
        ("list_commands", r"([\w-]+\n)+[\w-]+"),
        ("known_command undo", "true"),
        ("known_command redo", "false"),
        ("fixed_handicap 2", "C3 G7"),
        ("boardsize 9", ""),
        ("place_free_handicap 3", "C3 G7 C7"),
        ("clear_board", ""),
        ("set_free_handicap A1 B2", ""),
        (f"loadsgf {tmp_path / 'a.sgf'}", "white"),
        ("play w A1", ""),
        ("undo", ""),
        ("showboard", r"[^XO]+ 5 \. \. \. \.\(X\)[^XO]+"),
        ("komi 7", ""),
        ("kgs-rules tromp-taylor", ""),
        ("final_score", r"B\+74"),
        ("final_status_list seki", ""),
        ("time_settings 900 30 5", ""),
        ("time_left b 800 0", ""),
        ("kgs-time_settings none", ""),
        ("reg_genmove w", vertex),
        ("genmove w", vertex),
        ("kgs-genmove_cleanup b", vertex),
        ("lz-genmove_analyze w 99999", f"info move .+\nplay {vertex}"),
        ("kata-genmove_analyze b 99999", f"info move .+\nplay {vertex}"),
        ("kata-raw-nn 0", r"symmetry 0\nwhiteWin (?s:.+)"),
        ("kata-set-rules japanese", ""),
        ("kata-get-rules", '.+"scoring": "TERRITORY".+'),
        ("printsgf", r"\(;GM.+\)"),
        ("kgs-game_over", ""),
        ("kata-analyze b 99999\n", ""),
        ("lz-analyze b 99999\nquit", ""),  # an analysis lasts until the next command
    ]
    for command, answer in script:
        assert re.fullmatch(rf"=\s?{answer}", engine.ask(command)), command
    assert engine.answer() == "= "
    sent = {line.split()[0] for command, _ in script for line in command.splitlines()}
    assert sent == set(listed)


def test_dead_stones_are_found_and_captured_before_a_pass(engine):
    engine.set_up_board_s(7.5, "play W A5", "play B pass", "play W pass")
    assert engine("final_status_list dead") == "A5"
    assert len(engine("final_status_list alive").split()) == 45
    assert engine("kgs-rules tromp-taylor", "final_score") == "W+8.5"
    assert engine("kgs-rules chinese", "final_score") == "B+1.5"
    assert engine("reg_genmove b") == "pass"
    for _ in range(2):
        assert engine("kgs-genmove_cleanup b") != "pass"
        engine("play W pass")
    assert "A5" not in engine.stones()
    assert engine("kgs-genmove_cleanup b", "final_score") == "B+1.5"


@pytest.mark.parametrize(
    ("rules", "komi", "score"),
    [("chinese", 7.5, "B+1.5"), ("chinese", 9, "0"), ("japanese", 6.5, "W+6.5")],
)
def test_final_score(engine, rules, komi, score):
    engine.set_up_board_s(komi, "play B pass", "play W pass", f"kgs-rules {rules}", "kgs-game_over")
    assert engine("final_score") == score


def test_it_does_not_answer_an_early_pass_with_one(engine):
    assert engine("play B pass", "genmove W") != "pass"
    assert (
        engine("clear_board", "play B G7", "play W A1", "play B C3", "play W pass", "genmove B")
        != "pass"
    )


def test_a_position_that_sabaki_sets_up_is_no_handicap(engine):
    black, white = ([f"{x}{y}" for x in columns for y in range(1, 10)] for columns in ("BDE", "FH"))
    engine(f"set_free_handicap {' '.join(black)}", *(f"play W {vertex}" for vertex in white))
    assert engine("final_score") == "B+1.5"


def test_an_error_in_the_search_is_an_answer():
    failing = patch("keima.search.threaded.ThreadedSearch.run", side_effect=TypeError)
    with gtp_thread("uct") as engine, failing:
        assert engine.ask("genmove b").startswith("? ")
        assert engine("name") == "Keima"


def test_a_handicap_is_the_same_however_it_arrives():
    with gtp_thread(f"{ALPHAGO},uses=r,sims=50") as engine:
        boards = []
        for way in (
            ["play B D4", "play B Q16"],
            ["set_free_handicap D4 Q16"],
            ["fixed_handicap 2"],
        ):
            engine("boardsize 19", "clear_board", "komi 0.5", *way)
            boards.append(engine.stones())
            assert re.fullmatch(r"[A-T]\d+", engine("genmove W"))
            assert engine.ask("fixed_handicap 2") == "? board not empty"
        assert boards == [{"D4": "X", "Q16": "X"}] * 3
        placed = engine("clear_board", "place_free_handicap 13").split()
        assert sorted(engine.stones()) == sorted(set(placed))
        assert len(placed) == 13


def test_another_komi_is_announced_on_a_line_that_lizzie_ignores(engine, capsys):
    engine("genmove b", "komi 0.5", "genmove w", "genmove b")
    (line,) = capsys.readouterr().err.splitlines()
    assert "komi 7.5. With komi 0.5, the search uses rollouts in its place" in line
    assert not re.search(r"^(=|\?|info|play)| -> ", line)


def test_analysis_streams_until_the_next_command(clock, engine):
    engine.send("3 lz-analyze 10\n")
    assert engine.line() == "=3"
    lines = [engine.line() for _ in range(3)]
    engine.send("4 play B D4\n")
    engine.answer()
    assert engine.answer() == "=4 "
    info = r"info move (\w+) visits (\d+) winrate (\d+) prior \d+ lcb \d+ order \d+ pv \1\b"
    moves = [re.findall(info, line) for line in lines]
    assert [len(found) for found in moves] == [line.count("info") for line in lines]
    assert all(0 <= int(rate) <= 10000 for found in moves for _, _, rate in found)
    assert int(moves[0][0][1]) < sum(int(visits) for _, visits, _ in moves[-1])

    *_, last = engine.ask("lz-genmove_analyze w 1").splitlines()
    assert engine.stones() == {"D4": "X", last.removeprefix("play "): "O"}


def test_undo_restores_a_ko(engine):
    stones = ["B D5", "W E5", "B C4", "W F4", "B D3", "W E3", "B A1", "W D4", "B E4"]
    engine(*(f"play {stone}" for stone in stones), "play W J9", "play B J1", "play W D4")
    engine("undo", "undo", "undo")
    assert engine.ask("play W D4") == "? illegal move"


def test_loadsgf_stops_before_a_move_and_takes_the_rules(engine, tmp_path):
    (tmp_path / "a.sgf").write_text("(;SZ[9]KM[0.5]RU[Japanese]AB[cc][gg];W[ee];B[ec];W[eg])")
    assert engine(f"loadsgf {tmp_path / 'a.sgf'} 2") == "black"
    assert engine.stones() == {"C7": "X", "G3": "X", "E5": "O"}


def test_pondering_is_kept_for_the_next_move(clock):
    with gtp_thread("uct,sims=10,ponder=true,threads=1") as engine:
        engine("boardsize 5", "genmove b")
        clock.wait(2)
        engine.send("lz-analyze w 0\n")
        engine.line()
        assert sum(map(int, re.findall(r"visits (\d+)", engine.line()))) > 200


def test_a_whole_game_fits_the_clock(clock):
    """The opponent never resigns or passes early, and the engine is never told the time."""
    game, rng, used = Game(9), np.random.default_rng(0), 0
    with gtp_thread(f"{ALPHAGO},uses=r,resign=-1") as engine:
        engine("boardsize 9", "time_settings 30 0 0")
        while not game.is_over:
            before = clock.seconds
            game.play(from_vertex(engine("genmove b"), 9))
            used += clock.seconds - before + 0.05
            game.play(*RandomPlayer().choose([game], [rng]))
            engine(f"play w {to_vertex(game.actions[-1], 9)}")
    assert 5 < used < 30


def test_byo_yomi_is_used_and_not_overrun(clock):
    with gtp_thread("uct,threads=1") as engine:
        engine("boardsize 9", "kgs-time_settings byoyomi 0 5 3", "time_left b 5 3")
        assert engine.ask("kgs-time_settings byoyomi 0 1 many") == "? syntax error"
        before = clock.seconds
        engine("genmove b")
        assert 4 < clock.seconds - before < 5


@pytest.mark.slow
def test_sabakis_client_plays_a_game_and_reads_the_analysis(program, tmp_path):
    for file in Path(__file__).with_name("sabaki").iterdir():
        shutil.copy(file, tmp_path)
    run(program("npm"), "install", "--no-audit", "--no-fund", "--ignore-scripts", cwd=tmp_path)
    player = f"{ALPHAGO},sims=30,resign=-1"
    seen = json.loads(
        run("node", "game.js", shutil.which("keima"), "gtp", player, cwd=tmp_path).stdout
    )
    game = Game(9).after([from_vertex(vertex, 9) for vertex in seen["moves"]])
    assert game.passes == 2
    assert game.turn > 30
    assert re.fullmatch(r"[BW]\+\d+\.5", seen["score"])
    assert [line.split()[:2] for line in seen["analysis"][:3]] == [["info", "move"]] * 3


@pytest.mark.parametrize("line", ["\n", "\r\n", " # nothing\n"])
def test_an_empty_line_ends_an_analysis(line):
    with gtp_thread("uct") as engine:
        engine.send("lz-analyze 1\n")
        assert (engine.line(), engine.line()[:9]) == ("=", "info move")
        engine.send(line)
        assert all(each.startswith("info") for each in engine.answer().splitlines())
        assert engine("name") == "Keima"


def test_an_analysis_and_a_move_share_their_tree():
    with gtp_thread("alphago,from=shipped,sims=200,threads=1") as engine:
        engine("boardsize 9", "reg_genmove b")
        first = engine.ask("lz-genmove_analyze b 0").splitlines()[1]
    assert sum(map(int, re.findall(r"visits (\d+)", first))) >= 200
