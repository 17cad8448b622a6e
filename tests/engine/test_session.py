import shutil
import threading
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from support.games import starter_records
from support.networks import ONE_CORE, tiny_policy

from keima.base.errors import KeimaError
from keima.games.go import GO
from keima.go import BLACK, WHITE, Game
from keima.go.match_state import MatchState
from keima.models.resolve import SHIPPED_ZERO
from keima.networks.evaluator import NetOutput
from keima.networks.hardware import Hardware
from keima.networks.rollout import RolloutPolicy
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.players.engine.bot import RESIGN
from keima.players.engine.go_bot import GoBot
from keima.players.engine.go_session import GoSession
from keima.players.engine.loaded_models import LoadedModels
from keima.players.engine.settings import EngineSettings
from keima.players.engine.time_control import Clock
from keima.players.parsing import parse_player
from keima.players.searching import SearchPlayer
from keima.players.variants import Models
from keima.search.interface import Evaluators, MoveInfo, surest_first
from keima.search.threaded import ThreadedSearch
from keima.stages.recipe import load_recipe

START = MatchState(9).after(BLACK, 11).after(WHITE, 50)


def even(games, seeds):
    return NetOutput(np.zeros((len(games), 81), np.float32), np.zeros(len(games), np.float32))


def models(*devices):
    """Each device stands for a separate policy network and value network."""
    return LoadedModels(RolloutPolicy.uniform(), [Evaluators(partial(d), d) for d in devices])


def session(*devices, **settings):
    made = GoSession(models(*devices or [even]), EngineSettings(**settings))
    made.set_state(START, BLACK)
    return made


def prefers_own_stones_neighbours(planes):
    """It reads the planes that it is given, so its answer has their symmetry."""
    own = np.pad(planes[:, 0].astype(np.float32), ((0, 0), (1, 1), (1, 1)))
    near = own[:, :-2, 1:-1] + own[:, 2:, 1:-1] + own[:, 1:-1, :-2] + own[:, 1:-1, 2:]
    return {"policy": near.reshape(len(planes), -1) * 5}


@pytest.mark.parametrize("seed", range(12))
def test_priors_are_mapped_back_from_each_symmetry(seed):
    policy = network_evaluator(tiny_policy(), Hardware.choose(ONE_CORE), symmetries=8)
    policy.backend = prefers_own_stones_neighbours
    best = session(policy, uses="rp", seed=seed).candidates()[:5]
    assert {move.action for move in best[:4]} == {2, 10, 12, 20}
    assert best[3].prior / max(m.prior for m in best[4:]) > 15


def test_the_engine_reads_the_networks_as_training_does(smoke):
    engine = parse_player(f"policy,from={smoke}").bot()
    logits = Models(smoke / "out").sl([START.game()])[0]
    stones = [move for move in engine.analyse(START, BLACK) if move.action != 81]
    odds = np.exp(logits[[move.action for move in stones]])
    assert [move.prior for move in stones] == pytest.approx(odds / odds.sum() * 79 / 80, rel=1e-3)
    with pytest.raises(KeimaError, match="no device 'tpu'"):
        parse_player(f"policy,from={smoke},devices=tpu").bot()


def test_one_thread_and_a_seed_repeat_a_search(smoke):
    def visits(seed):
        engine = parse_player(f"alphago,from={smoke},sims=150,seed={seed}").bot()
        return [(move.action, move.visits, move.pv) for move in engine.analyse(START, BLACK)]

    assert visits(1) == visits(1) != visits(2)


@pytest.mark.parametrize("uses", ["rvp", "vp", "rp", "v"])
def test_threads_and_devices_share_one_tree(uses):
    callers = set()

    def device(*request):
        callers.add(threading.get_ident())
        return even(*request)

    search = session(device, device, threads=3, uses=uses, expansion_threshold=1)
    assert search.run(2000) == sum(move.visits for move in search.candidates()) == 2000
    assert len(callers) == 2


@pytest.mark.parametrize(("mixing", "value"), [(0, 0.8), (0.5, -0.1), (1, -1)])
def test_lambda_mixes_the_value_network_with_rollouts(mixing, value):
    def likes_black(games, seeds):
        return NetOutput(value=np.float32([0.8 if g.to_move == BLACK else -0.8 for g in games]))

    search = GoSession(
        models(likes_black),
        EngineSettings(uses="rv", mixing=mixing),
    )
    search.set_state(MatchState(9, komi=100), BLACK)
    search.run(100)
    assert search.value == pytest.approx(value, abs=1e-4)


def test_the_subtree_is_kept_after_moves_and_not_after_an_undo():
    search = session(uses="r", expansion_threshold=0, exploration=0.3)
    search.run(3000)
    best = search.candidates()[0]
    search.set_state(START.after(BLACK, best.action), WHITE)
    assert best.visits - 1 == sum(move.visits for move in search.candidates()) > 30
    assert search.candidates()[0].visits > 0
    search.set_state(START, BLACK)
    assert search.candidates()[0].visits == 0


def test_a_full_tree_stops_growing_and_goes_on_searching():
    search = session(uses="r", expansion_threshold=0, memory_mb=1)
    assert search.run(2000) == 2000
    assert 0.9 * 2**20 < search._search.tree.memory <= 2**20


def test_an_error_in_a_device_reaches_the_caller():
    answers = iter(range(5))

    def device(*request):
        return 1 / (4 - next(answers)) and even(*request)

    with pytest.raises(ZeroDivisionError):
        session(device, threads=2).run(1000)


@pytest.mark.parametrize(("resign", "resigns"), [(-0.8, True), (-1, False)])
def test_it_resigns_a_hopeless_game_but_not_at_once(resign, resigns):
    settings = EngineSettings(uses="r", sims=100, exploration=0.01, resign=resign)
    engine, state = GoBot(LoadedModels(RolloutPolicy.uniform()), settings), MatchState(7, komi=60)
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
        def device(games, seeds):
            (output := even(games, seeds)).policy[:, favourites] = 20
            return output

        settings = EngineSettings(uses="vp", seconds=2, symmetries=1, expansion_threshold=1)
        engine, now = GoBot(models(device), settings), [0.0]

        def run_at_a_steady_pace(simulations=0, seconds=0.0):
            now[0] += seconds
            return GoSession.run(engine.session, round(200 * seconds))

        monkeypatch.setattr(
            "keima.players.engine.session.time", SimpleNamespace(monotonic=lambda: now[0])
        )
        monkeypatch.setattr(
            "keima.players.engine.go_bot.time", SimpleNamespace(monotonic=lambda: now[0])
        )
        engine.session.run = run_at_a_steady_pace
        assert engine.move(START, BLACK) in favourites
        return now[0]

    assert think([40]) == pytest.approx(1.1, abs=0.11)
    assert think([30, 40]) > 1.8


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ("", ("puct", 0.7, 8, True)),
        (",sims=8", ("gumbel", 0.7, 8, True)),
        (",sims=8,method=puct,exploration=2,fill_eyes=false", ("puct", 2, 8, False)),
    ],
)
def test_zero_takes_the_search_of_its_workspace(tmp_path, keys, expected):
    shutil.copytree(SHIPPED_ZERO, model := tmp_path / "out/zero-1-2/models/0001")
    (model / "params.yaml").unlink()
    search = "{method: gumbel, exploration: 0.7, leaves_per_batch: 1, fill_eyes: true}"
    (tmp_path / "params.yaml").write_text(f"zero: {{search: {search}}}")
    found = parse_player(f"zero,from={model}{keys}").settings
    assert (found.method, found.exploration, found.leaves_per_batch, found.fill_eyes) == expected


def test_with_a_fixed_budget_zero_plays_the_tournaments_move():
    bot, zero = (
        parse_player("zero,sims=24,symmetries=1"),
        load_recipe("zero-quick").zero,
    )
    network = network_evaluator(ZeroNetwork.load(SHIPPED_ZERO), Hardware.choose(ONE_CORE), 1, False)
    player = SearchPlayer(GO, Evaluators.of(network), zero.search)
    for record in starter_records()[:6]:
        state = MatchState.of(record, "chinese").until(12)
        (move,) = player.choose([state.game()], [np.random.default_rng(0)])
        assert bot.bot().move(state, BLACK) == move


def test_zero_searches_with_threads():
    bot = parse_player("zero,method=puct,sims=200,threads=3,devices=cpu+cpu").bot()
    assert sum(move.visits for move in bot.analyse(START, BLACK)) == 200
    assert isinstance(bot.session._search, ThreadedSearch)
    with pytest.raises(KeimaError, match="needs its budget in advance"):
        parse_player("zero,method=gumbel")


def test_after_a_pass_a_gumbel_search_plays_on():
    state = MatchState(9).after(BLACK, 40).after(WHITE, 30).after(BLACK, 81)
    bot = parse_player("alphago,from=shipped,uses=vp,sims=16,method=gumbel", size=9).bot()
    assert bot.move(state, WHITE) != 81
    assert bot.session.candidates()[0].action != 81


def test_a_gumbel_search_keeps_within_its_memory():
    bot = parse_player("zero,sims=700,memory_mb=1").bot()
    assert bot.move(START, BLACK) == bot.session.candidates()[0].action
    assert 1 <= bot.session._search.tree.memory / 2**20 < 1.05


@pytest.mark.parametrize(
    "text", ["zero,considered=4", "random,untried_value=zero", "uct,fill_eyes=true"]
)
def test_a_search_key_that_would_do_nothing_is_refused(text):
    with pytest.raises(KeimaError, match=r"Leave (it )?out"):
        parse_player(text)


@pytest.mark.parametrize(("lower_bound", "action"), [(0, 0), (0.6, 1), (5, 0)])
def test_the_lower_bound_prefers_a_better_move_only_if_it_was_searched_enough(lower_bound, action):
    """Move 2 has the best value, but too few visits to count."""
    found = [(40, 0.0), (20, 0.1), (3, 0.9)]
    moves = [MoveInfo(n, 0.3, visits, value, 0.0, [n]) for n, (visits, value) in enumerate(found)]
    ordered = surest_first(moves, EngineSettings(), lower_bound)
    assert (ordered[0].action, len(ordered)) == (action, 3)
