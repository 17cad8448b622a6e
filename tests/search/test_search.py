import numpy as np
import pytest
from support.games import split_board
from support.tictactoe import GAME, TicTacToe

from keima._native.search import Channel, Rule, Tree
from keima.go import BLACK, WHITE, Game
from keima.networks.evaluator import NetOutput
from keima.players.searching import uniform_evaluator
from keima.search.batched import BatchedSearch, run_batched
from keima.search.go_priors import GoPriors
from keima.search.interface import Evaluators
from keima.search.settings import SearchSettings

even_priors = uniform_evaluator(GAME)


def random_rollouts(states, seeds):
    def roll(state, order):
        return state.outcome() if state.is_over else -roll(state.after(order[:1]), order[1:])

    orders = [
        np.random.default_rng(n).permutation(s.free()) for s, n in zip(states, seeds, strict=True)
    ]
    return NetOutput(value=np.array(list(map(roll, states, orders)), np.float32))


def zeros(states, _):
    return NetOutput(value=np.zeros(len(states), np.float32))


def run(roots, evaluators, rule=Rule.PUCT, seeds=None, **changes):
    settings = SearchSettings(**{"expansion_threshold": 0, "exploration": 1.5} | changes)
    searches = [
        BatchedSearch(root, evaluators, settings, np.random.default_rng(seed), rule)
        for root, seed in zip(roots, seeds or range(len(roots)), strict=True)
    ]
    return run_batched([each.search(settings.simulations) for each in searches])


def select(tree):
    return tree.select_many([-1])[0][0]


def expanded_tree(priors, **settings):
    tree = Tree(
        **{"rule": Rule.PUCT, "exploration": 5, "mixing": 0.5, "virtual_loss": 3} | settings
    )
    tree.expand(0, np.arange(len(priors), dtype=np.int32), np.array(priors, np.float32))
    return tree


@pytest.mark.parametrize(
    ("rule", "others"),
    [
        (Rule.PUCT, {"value": zeros}),
        (Rule.PUCT, {"value": zeros, "rollouts": random_rollouts}),
        (Rule.PUCT, {"value": even_priors, "rollouts": random_rollouts}),
        (Rule.UCT, {"rollouts": random_rollouts}),
    ],
)
def test_the_tree_plays_perfect_tic_tac_toe(rule, others):
    roots = [TicTacToe(moves) for moves in ("04", "01", "048", "031", "0314", "40", "41", "402")]
    results = run(roots, Evaluators(even_priors, **others), rule, simulations=1500)
    assert {root.minimax() for root in roots} == {-1, 0, 1}
    for root, result in zip(roots, results, strict=True):
        assert -root.after([result.action]).minimax() == root.minimax(), root
        assert result.visits.sum() == 1500


@pytest.mark.parametrize(
    ("leader", "komi", "passes"),
    [(BLACK, 7.5, True), (BLACK, 9.5, False), (WHITE, -7.5, True), (WHITE, -9.5, False)],
)
def test_the_search_passes_only_when_that_wins(leader, komi, passes):
    game = split_board(komi, leader, first=3 - leader).after([81])
    (result,) = run([game], Evaluators(GoPriors(), value=zeros), simulations=400, exploration=5)
    assert (result.action == 81) == passes
    assert result.values[result.actions == 81] == (1 if passes else -1)


@pytest.mark.parametrize("first", [BLACK, WHITE])
def test_virtual_loss_spreads_a_batch_over_different_leaves(first):
    batches = []

    def values(games, seeds):
        batches.append({tuple(game.actions) for game in games})
        return zeros(games, seeds)

    run([Game(9, first=first)], Evaluators(GoPriors(), values), simulations=8, leaves_per_batch=8)
    assert [len(batch) for batch in batches] == [1, 8]


def test_no_virtual_visit_is_left_after_backup():
    tree = expanded_tree([1 / 81] * 81)
    leaves = [select(tree) for _ in range(8)]
    assert len(set(leaves)) == tree.in_flight == 8
    for leaf in leaves:
        tree.backup(leaf, 0.25, Channel.NETWORK)
        tree.release([leaf])
    _, _, visits, values = tree.root_moves()
    assert (tree.in_flight, visits.sum(), tree.root_value()) == (0, 8, -0.25)
    assert values[visits > 0].tolist() == [-0.25] * 8


@pytest.mark.parametrize(("mixing", "value"), [(0, -0.5), (0.25, -0.125), (1, 1)])
def test_lambda_mixes_the_means_of_the_two_channels(mixing, value):
    tree = expanded_tree([1], mixing=mixing)
    leaf = select(tree)
    tree.backup(leaf, 0.5, Channel.NETWORK)
    for _ in range(3):
        tree.backup(leaf, -1, Channel.ROLLOUT)
    assert tree.root_moves()[3].tolist() == [value]


def test_among_equal_moves_visits_follow_the_priors_which_can_be_replaced():
    tree = expanded_tree([0.1, 0.1, 0.8])
    tree.expand(0, np.arange(3, dtype=np.int32), np.array([0.6, 0.3, 0.1], np.float32))
    for _ in range(1000):
        leaf = select(tree)
        tree.backup(leaf, 0, Channel.NETWORK)
        tree.release([leaf])
    assert tree.root_moves()[2] == pytest.approx([600, 300, 100], abs=2)


def test_a_leaf_is_expanded_only_past_the_threshold():
    expanded = []

    def priors(states, seeds):
        expanded.extend(states)
        return even_priors(states)

    evaluator = Evaluators(priors, zeros)
    for simulations, count in ((9 * 4, 1), (9 * 5, 10)):
        expanded.clear()
        run(
            [TicTacToe()],
            evaluator,
            simulations=simulations,
            expansion_threshold=4,
            leaves_per_batch=1,
        )
        assert len(expanded) == count


def test_a_search_does_not_depend_on_the_others_in_its_batch():
    evaluator, root = Evaluators(even_priors, rollouts=random_rollouts), TicTacToe("4")
    (alone,) = run([root], evaluator, seeds=[7], simulations=100)
    _, together = run([TicTacToe(), root], evaluator, seeds=[1, 7], simulations=100)
    assert alone.actions.tolist() == together.actions.tolist()
    assert alone.visits.tolist() == together.visits.tolist()


def test_go_priors_are_a_tempered_softmax_over_sensible_moves_and_pass():
    logits = np.zeros((1, 25), np.float32)
    logits[0, :2] = 9, np.log(2)
    output = GoPriors(lambda *_: NetOutput(logits), temperature=0.5)([Game(5).after([0])])
    (priors,) = np.exp(output.policy) / np.exp(output.policy).sum()
    assert (priors[0], priors[1] / priors[2], priors[-1]) == pytest.approx((0, 4, 1 / 25))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda tree: tree.backup(99, 0, Channel.NETWORK),
        lambda tree: tree.backup(1, float("nan"), Channel.NETWORK),
        lambda tree: tree.release([1]),
        lambda tree: tree.visits(-1),
        lambda tree: tree.expand(1, np.zeros(2, np.int32), np.zeros(1, np.float32)),
        lambda tree: tree.expand(0, np.ones(3, np.int32), np.zeros(3, np.float32)),
    ],
)
def test_the_tree_refuses_bad_calls(mistake):
    with pytest.raises((ValueError, IndexError)):
        mistake(expanded_tree([0.5, 0.5]))


@pytest.mark.parametrize(("reduction", "tried"), [(0, 4), (1, 1)])
def test_first_play_urgency_keeps_the_search_on_the_moves_that_it_has_tried(reduction, tried):
    tree = Tree(Rule.PUCT, 0.5, 0, 0, untried_reduction=reduction)
    tree.expand(0, np.arange(4, dtype=np.int32), np.full(4, 0.25, np.float32))
    for _ in range(8):
        (leaf,), _ = tree.select_many([-1])
        tree.backup(leaf, 0, Channel.NETWORK)
        tree.release([leaf])
    assert np.count_nonzero(tree.root_moves()[2]) == tried
