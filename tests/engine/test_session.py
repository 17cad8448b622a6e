import threading
from types import SimpleNamespace

import numpy as np
import pytest

from keima.base.errors import KeimaError
from keima.engine.bot import RESIGN
from keima.engine.engine import Engine
from keima.engine.parsing import parse_player
from keima.engine.session import LoadedModels, SearchSession
from keima.engine.settings import EngineSettings
from keima.engine.time_control import Clock
from keima.go import BLACK, WHITE, Game
from keima.go.match_state import MatchState
from keima.networks.rollout import RolloutPolicy
from keima.players.variants import Models

START = MatchState(9).after(BLACK, 11).after(WHITE, 50)


def session(*devices, **settings):
    made = SearchSession(LoadedModels(RolloutPolicy.uniform(), devices), EngineSettings(**settings))
    made.set_position(START, BLACK)
    return made


def prefers_own_stones_neighbours(is_value, planes):
    """It reads the planes that it is given, so its answer turns as they do."""
    own = np.pad(planes[..., 0].astype(np.float32), ((0, 0), (1, 1), (1, 1)))
    near = own[:, :-2, 1:-1] + own[:, 2:, 1:-1] + own[:, 1:-1, :-2] + own[:, 1:-1, 2:]
    return np.zeros(len(planes), np.float32) if is_value else near.ravel() * 5


@pytest.mark.parametrize("seed", range(12))
def test_priors_are_turned_back_from_each_symmetry(seed):
    best = session(prefers_own_stones_neighbours, seed=seed).candidates()[:5]
    assert {move.action for move in best[:4]} == {2, 10, 12, 20}
    assert best[3].prior / max(m.prior for m in best[4:]) > 15


def test_the_engine_reads_the_networks_as_training_does(smoke):
    engine = parse_player(f"policy,from={smoke}").start()
    logits = Models(smoke / "out").sl([START.game()])[0]
    stones = [move for move in engine.analyse(START, BLACK) if move.action != 81]
    odds = np.exp(logits[[move.action for move in stones]])
    assert [move.prior for move in stones] == pytest.approx(odds / odds.sum() * 79 / 80, rel=1e-3)
    with pytest.raises(KeimaError, match="no device 'tpu'"):
        parse_player(f"policy,from={smoke},devices=tpu").start()


def test_one_thread_and_a_seed_repeat_a_search(smoke):
    def visits(seed):
        engine = parse_player(f"alphago,from={smoke},sims=150,seed={seed}").start()
        return [(move.action, move.visits, move.pv) for move in engine.analyse(START, BLACK)]

    assert visits(1) == visits(1) != visits(2)


@pytest.mark.parametrize("uses", ["rvp", "vp", "rp", "v"])
def test_threads_and_devices_share_one_tree(uses):
    callers = set()

    def device(*request):
        callers.add(threading.get_ident())
        return prefers_own_stones_neighbours(*request)

    search = session(device, device, threads=3, uses=uses, expansion_threshold=1)
    assert search.run(2000) == sum(move.visits for move in search.candidates()) == 2000
    assert len(callers) == 2


@pytest.mark.parametrize(("mixing", "value"), [(0, 0.8), (0.5, -0.1), (1, -1)])
def test_lambda_mixes_the_value_network_with_rollouts(mixing, value):
    def likes_black(is_value, planes):
        return np.where(planes[:, 0, 0, 48], 0.8, -0.8).astype(np.float32)

    search = SearchSession(
        LoadedModels(RolloutPolicy.uniform(), [likes_black]),
        EngineSettings(uses="rv", mixing=mixing),
    )
    search.set_position(MatchState(9, komi=100), BLACK)
    search.run(100)
    assert search.value == pytest.approx(value, abs=1e-4)


def test_the_subtree_is_kept_after_moves_and_not_after_an_undo():
    search = session(uses="r", expansion_threshold=0, exploration=0.3)
    search.run(3000)
    best = search.candidates()[0]
    search.set_position(START.after(BLACK, best.action), WHITE)
    assert best.visits - 1 == sum(move.visits for move in search.candidates()) > 30
    assert search.candidates()[0].visits > 0
    search.set_position(START, BLACK)
    assert search.candidates()[0].visits == 0


def test_a_full_tree_stops_growing_and_goes_on_searching():
    search = session(uses="r", expansion_threshold=0, memory_mb=1)
    assert search.run(2000) == 2000
    assert 0.9 * 2**20 < search._search.memory <= 2**20


def test_an_error_in_a_device_reaches_the_caller():
    answers = iter(range(5))

    def device(*request):
        return 1 / (4 - next(answers)) * prefers_own_stones_neighbours(*request)

    with pytest.raises(ZeroDivisionError):
        session(device, threads=2).run(1000)


@pytest.mark.parametrize(("resign", "resigns"), [(-0.8, True), (-1, False)])
def test_it_resigns_a_hopeless_game_but_not_at_once(resign, resigns):
    settings = EngineSettings(uses="r", sims=100, exploration=0.01, resign=resign)
    engine, state = Engine(LoadedModels(RolloutPolicy.uniform()), settings), MatchState(7, komi=60)
    while len(state.moves) < 24 and (action := engine.move(state, state.to_move)) != RESIGN:
        state = state.after(state.to_move, action)
    assert (action == RESIGN) == resigns
    assert len(state.moves) > 12
    assert state.to_move == BLACK


def test_most_time_goes_to_the_middle_game_and_a_period_is_shared_by_its_stones():
    middle = Game(9).after(range(0, 60, 3))
    assert Clock(600).allot(middle)[0] > 2 * Clock(600).allot(Game(9))[0]
    canadian = Clock(0, period=100, stones=10)
    for _ in range(25):
        aim, most = canadian.allot(middle)
        assert 9 < aim == most < 11
        canadian.spend(aim)


def test_a_timed_search_stops_once_its_move_cannot_change(monkeypatch):
    def think(favourites):
        def device(is_value, planes):
            logits = np.zeros((len(planes), 81), np.float32)
            logits[:, favourites] = 20
            return np.zeros(len(planes), np.float32) if is_value else logits.ravel()

        settings = EngineSettings(uses="vp", seconds=2, symmetries=1, expansion_threshold=1)
        engine, now = Engine(LoadedModels(RolloutPolicy.uniform(), [device]), settings), [0.0]

        def run_at_a_steady_pace(simulations=0, seconds=0.0):
            now[0] += seconds
            return SearchSession.run(engine.session, round(200 * seconds))

        monkeypatch.setattr("keima.engine.engine.time", SimpleNamespace(monotonic=lambda: now[0]))
        engine.session.run = run_at_a_steady_pace
        assert engine.move(START, BLACK) in favourites
        return now[0]

    assert think([40]) == pytest.approx(1.1, abs=0.11)
    assert think([30, 40]) > 1.8
