import math

import numpy as np
import pytest
from support.tictactoe import TicTacToe

from keima._native.search import Rule, Tree
from keima.networks.evaluator import NetOutput
from keima.search.batched import BatchedSearch, run_batched
from keima.search.interface import Evaluators
from keima.search.settings import ZeroSearchSettings


def knows_nothing(states, seeds):
    logits = np.full((len(states), 9), -np.inf, np.float32)
    for row, state in zip(logits, states, strict=True):
        row[state.free()] = 0
    return NetOutput(logits, np.zeros(len(states), np.float32))


class Bandit(tuple):
    """Each first move leads to a position whose value never changes."""

    is_over = False

    def after(self, actions):
        return Bandit((*self, *actions))


def bandit(priors, values, root_value=0.0):
    def network(states, seeds):
        worth = [values[s[0]] * (-1) ** len(s) if s else root_value for s in states]
        return NetOutput(np.log(np.float32([priors] * len(states))), np.float32(worth))

    return network


def run(root, network, simulations, explore=False, seed=0, **settings):
    search = BatchedSearch(
        root, Evaluators.of(network), ZeroSearchSettings(**settings), np.random.default_rng(seed)
    )
    return run_batched([search.search(simulations, explore)])[0], search


@pytest.mark.parametrize("method", ["puct", "gumbel"])
def test_it_plays_perfect_tic_tac_toe_with_either_side(method):
    for root in map(TicTacToe, ("04", "01", "048", "031", "0314", "40", "41", "402")):
        result, search = run(root, knows_nothing, 1500, method=method)
        assert -root.after([result.action]).minimax() == root.minimax(), root
        assert (result.visits.sum(), search.tree.in_flight) == (1500, 0)
        assert result.target.sum() == pytest.approx(1)


def test_searches_share_batches_and_do_not_affect_each_other():
    roots, sizes = [TicTacToe(moves) for moves in ("", "4", "03", "041")], []

    def network(states, seeds):
        sizes.append(len(states))
        return NetOutput(knows_nothing(states, seeds).policy, np.float32(seeds % 100 / 200))

    settings = ZeroSearchSettings(leaves_per_batch=2)
    searches = [
        BatchedSearch(r, Evaluators.of(network), settings, np.random.default_rng(n))
        for n, r in enumerate(roots)
    ]
    together = run_batched([search.search(20, explore=True) for search in searches])
    assert (sizes[0], max(sizes)) == (4, 8)
    for seed, (root, result) in enumerate(zip(roots, together, strict=True)):
        alone, _ = run(root, network, 20, True, seed, leaves_per_batch=2)
        assert alone.visits.tolist() == result.visits.tolist()


def test_noise_is_a_quarter_of_the_roots_priors_and_only_in_self_play():
    network, priors = bandit([0.7, 0.2, 0.1], [0, 0, 0]), np.array([0.7, 0.2, 0.1])
    assert run(Bandit(), network, 1)[1].tree.root_moves()[1] == pytest.approx(priors)
    trees = [run(Bandit(), network, 1, True, seed)[1].tree for seed in range(300)]
    noise = (np.array([tree.root_moves()[1] for tree in trees]) - 0.75 * priors) / 0.25
    assert noise.min() > -1e-5
    assert noise.mean(0) == pytest.approx([1 / 3] * 3, abs=0.08)
    assert np.median(noise.max(1)) > 0.99  # an alpha of 0.03 puts nearly all on one move


def test_the_target_of_puct_is_its_visits_and_the_subtree_is_kept():
    result, search = run(Bandit(), bandit([0.5, 0.5], [0.4, -0.4]), 100)
    assert result.target == pytest.approx(result.visits / 100)
    assert (result.action, result.value) == (0, pytest.approx(0.4))
    search.advance(0)
    assert (search.root, search.tree.visits(0)) == ((0,), result.visits[0])


@pytest.mark.parametrize(("untried", "tried"), [("zero", 3), ("parent", 1)])
def test_in_a_lost_position_an_untried_move_may_look_better(untried, tried):
    network = bandit([0.9, 0.05, 0.05], [-0.9] * 3, root_value=-0.9)
    result, _ = run(
        Bandit(), network, 3, exploration=0.5, untried_value=untried, leaves_per_batch=1
    )
    assert np.count_nonzero(result.visits) == tried


@pytest.mark.parametrize("base", [None, 10])
def test_alphazeros_exploration_grows_with_the_visits(base):
    priors, values, visits = np.array([0.6, 0.4]), np.array([0.5, 0.0]), np.zeros(2)
    for _ in range(200):
        total = max(visits.sum(), 1)
        c = 1.25 + (math.log((1 + total + base) / base) if base else 0)
        visits[np.argmax(values * (visits > 0) + c * priors * total**0.5 / (1 + visits))] += 1
    settings = {"exploration": 1.25, "exploration_base": base, "leaves_per_batch": 1}
    assert run(Bandit(), bandit(priors, values), 200, **settings)[0].visits == pytest.approx(visits)


def test_sequential_halving_spends_each_phase_on_the_better_half():
    network = bandit([0.1] * 10, np.linspace(-0.7, 0.2, 10))
    result, _ = run(Bandit(), network, 24, method="gumbel", considered=8)
    assert result.visits.tolist() == [1, 1, 1, 1, 3, 3, 7, 7, 0, 0]
    assert result.action == 7


def test_gumbels_target_completes_the_values_of_untried_moves():
    priors, values = np.array([0.5, 0.3, 0.2]), np.array([0.1, 0.14, 0.9])
    result, _ = run(Bandit(), bandit(priors, values, root_value=0.2), 2, method="gumbel")
    values[2] = (0.2 + 2 * (0.5 * 0.1 + 0.3 * 0.14) / 0.8) / 3
    odds = priors * np.exp((50 + 1) * (values + 1) / 2)
    assert result.target == pytest.approx(odds / odds.sum(), abs=1e-4)


def test_among_equal_moves_gumbel_samples_the_prior():
    network = bandit([0.7, 0.2, 0.1], [0, 0, 0])
    moves = [
        run(Bandit(), network, 2, True, seed, method="gumbel")[0].action for seed in range(600)
    ]
    assert np.bincount(moves) / 600 == pytest.approx([0.7, 0.2, 0.1], abs=0.05)


@pytest.mark.parametrize("row", [[-np.inf, -np.inf], [np.nan, 0], [np.inf, 0]])
def test_logits_that_give_no_priors_are_refused(row):
    tree = Tree(Rule.PUCT, 1, 0, 1)
    with pytest.raises(ValueError, match="prior"):
        tree.expand_and_backup(
            tree.select_many([-1])[0], np.float32([row]), *np.zeros((2, 1), np.float32)
        )
    with pytest.raises(IndexError):
        tree.select_many([0])


@pytest.mark.parametrize("lead", [-80, 0, 80])
@pytest.mark.parametrize(("weight", "move"), [(0, 0), (0.3, 1)])
def test_among_equal_results_the_score_decides_at_any_lead(lead, weight, move):
    def network(states, seeds):
        signs = np.float32([(-1) ** len(state) for state in states])
        scores = np.float32([lead + 6 * (state[:1] == (1,)) for state in states]) * signs
        logits = np.log(np.float32([[0.6, 0.4]] * len(states)))
        return NetOutput(logits, signs * np.sign(lead, dtype=np.float32), score=scores)

    options = {"score_weight": weight, "untried_value": "parent", "leaves_per_batch": 1}
    result, search = run(Bandit(), network, 300, **options)
    best = result.moves(search.tree)[0]
    assert (best.action, best.value, best.score) == (move, np.sign(lead), lead + 6 * move)
