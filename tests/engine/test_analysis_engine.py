"""An external engine as an Evaluator, and as a player's network."""

import re
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import pytest
from support import engines
from support.commands import call, refusal, run
from support.games import starter_records

from keima import KeimaError
from keima.go import WHITE, Game
from keima.go.coordinates import from_vertex
from keima.models.loading import Placement, load_evaluator
from keima.models.resolve import SHIPPED_POLICY_VALUE
from keima.players.engine.analysis_engine import AnalysisEngine
from keima.players.parsing import parse_player

# Five White stones are in atari, and Black passes instead of taking them at G5.
BLUNDER = (
    "(;SZ[9]KM[7.5]RU[Chinese]AB[ae][bd:fd][bf:ff][cb][ch]"
    "AW[be:fe][hb:hd][hf:hh][ie]PL[B];B[];W[ge])"
)


def varied_positions():
    """Both sides are to move, with and without setup stones, captures and an unusual komi."""
    record = starter_records()[0]
    handicap = Game(9, 0.3, black=[20, 24, 56], white=[60], first=WHITE)
    return [record.replay(30), record.replay(45), handicap, handicap.after([40])]


def test_an_engine_that_serves_a_network_evaluates_as_that_network_does():
    games = varied_positions()
    with closing(AnalysisEngine(engines.KEIMA)) as engine:
        served = engine(games)
    own = load_evaluator(SHIPPED_POLICY_VALUE, Placement("cpu"), fill_eyes=False)(games)
    odds = np.exp(own.policy - np.logaddexp.reduce(own.policy, 1, keepdims=True))
    assert np.exp(served.policy) == pytest.approx(odds, abs=1e-3)
    assert served.ownership == pytest.approx(own.ownership, abs=1e-3)
    assert served.score == pytest.approx(own.score, abs=0.01)
    assert served.value == pytest.approx(own.value, abs=0.05)  # a komi of 0.3 is sent as 0.5
    assert (served.policy[2, [20, 60]] == -np.inf).all()


def test_a_batch_larger_than_the_pipes_is_answered_in_order():
    games = [Game(19, komi / 2).after(range(0, 300, 2), lenient=True) for komi in range(300)]
    with closing(AnalysisEngine(engines.bad_engine("reverse"), patience=30)) as engine:
        output = engine(games)
    assert output.score.tolist() == [game.komi for game in games]
    assert set(output.value.tolist()) == {0.5}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("crash", "crashed .* Its last message was 'The model file is damaged'"),
        ("hang", "hung: no answer"),
        ("refuse", "refused a query: 'Illegal move"),
        ("babble", "does not speak the analysis protocol"),
        ("nan", "does not speak the analysis protocol"),
        ("short", "answered a query that it was not sent"),
    ],
)
def test_a_failing_engine_gets_one_line_and_is_started_again(fault, message):
    patience = 2 if fault == "hang" else 30
    with closing(AnalysisEngine(engines.bad_engine(fault, 2), patience=patience)) as engine:
        with pytest.raises(KeimaError, match=message) as failure:
            engine([Game(9, 1)] * 4)
        assert "\n" not in str(failure.value)
        assert engine([Game(9, 2)]).score.tolist() == [2]


def test_an_engine_that_never_reads_cannot_block_the_caller():
    started, games = time.monotonic(), [Game(19).after(range(0, 300, 2), lenient=True)] * 128
    with pytest.raises(KeimaError, match="hung"):
        AnalysisEngine(engines.bad_engine("deaf"), patience=0.5)(games)
    assert time.monotonic() - started < 300  # the engine sleeps for twice as long


def test_the_time_in_which_the_caller_is_suspended_does_not_count_against_the_engine():
    engine = "read line; kill -STOP $PPID; sleep 4; kill -CONT $PPID; echo $line"
    caller = f"""
from keima.players.engine.process import EngineProcess
process = EngineProcess(["sh", "-c", {engine!r}], patience=3)
process.send("awake")
print(process.read(b"\\n"))
"""
    assert subprocess.check_output([sys.executable, "-c", caller], text=True) == "awake\n"


def test_a_command_may_hold_commas_and_be_followed_by_keys():
    settings = parse_player("alphago,engine=katago -override-config a=1,b=2,sims=7").settings
    assert (settings.engine, settings.sims) == ("katago -override-config a=1,b=2", 7)


@pytest.mark.parametrize(
    ("player", "message"),
    [
        ("alphago,engine=no-such-engine", "Cannot start no-such-engine"),
        ("alphago,engine=katago 'analysis", "Cannot read the engine's command"),
        ("alphago,engine=katago,from=shipped", "Leave out from"),
        ("alphago,engine=katago,uses=rvp", "Leave out uses"),
        ("zero,engine=katago", "zero cannot use an engine"),
    ],
)
def test_a_review_refuses_an_engine_that_it_cannot_use(tmp_path, player, message):
    (tmp_path / "game.sgf").write_text(BLUNDER)
    assert message in call("review", tmp_path / "game.sgf", "--player", player, status=2).stderr
    assert [file.name for file in tmp_path.iterdir()] == ["game.sgf"]


@pytest.mark.parametrize("command", [("web", "--player"), ("gtp",), ("analysis",), ("play",)])
def test_a_missing_engine_is_refused_at_the_start(command):
    assert "Cannot start no-such-engine" in refusal(*command, "alphago,engine=no-such-engine")


def test_an_engine_that_dies_stops_a_match_and_forfeits_no_game(tmp_path):
    player = f"alphago,engine={engines.bad_engine('crash', 20)},sims=4"
    options = ("--size=9", "--games=2", "--workers=1", "--out=match")
    result = run("keima", "match", player, "random", *options, cwd=tmp_path, status=2)
    assert result.stderr.splitlines()[-1].count("The model file is damaged") == 1
    assert not list(tmp_path.glob("match/games/*"))


@pytest.mark.parametrize("name", ["keima", pytest.param("katago", marks=pytest.mark.slow)])
def test_a_review_by_an_engine_finds_the_blunder(program, tmp_path, name):
    command = "keima analysis" if name == "keima" else engines.katago(program("katago"))
    (tmp_path / "game.sgf").write_text(BLUNDER)
    call("review", tmp_path / "game.sgf", "--player", f"alphago,engine={command},sims=20")
    page = (tmp_path / "game.html").read_text()
    assert re.search(r"<h2>(Move .*?)</h2>", page)[1] == "Move 1: Black played pass"
    assert re.search(r"prefers\s+(\w+)", page)[1] == "G5"
    assert "examples" not in page  # the engine's command names the user's own folders
    assert "small" not in re.sub(r"<style>.*?</style>|<[^>]*>", "", page, flags=re.DOTALL)


@pytest.mark.slow
def test_katago_itself_judges_for_the_side_to_move(program):
    """Black has the top six rows and White the bottom three, with a White stone in atari."""
    black, white = [*range(45, 54), 3, 5, 20, 24], [*range(54, 63), 4, 65, 69]
    games = [Game(9, 7.5, black=black, white=white, first=colour) for colour in (1, 2)]
    with closing(AnalysisEngine(engines.katago(program("katago")))) as engine:
        output = engine(games)
    assert (np.sign(output.value).tolist(), np.sign(output.score).tolist()) == ([1, -1], [1, -1])
    assert np.sign(output.ownership[:, [0, 80]]).tolist() == [[1, -1], [-1, 1]]
    assert (output.policy[:, from_vertex("E9", 9)] == -np.inf).all()
