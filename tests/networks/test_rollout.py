import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax
from support import oracle
from support.games import (
    actions,
    drawn,
    make_positions,
    random_record,
    split_board,
    starter_records,
)

from keima.data.samples import Sample
from keima.go import BLACK, WHITE, Game, sensible_moves
from keima.go.coordinates import to_vertex
from keima.go.symmetry import action_images
from keima.networks.rollout import PATTERN_KINDS, Patterns, RolloutPolicy

# The numbers of src/native/rollout/features.hpp.
IS_RESPONSE, SAVES_ATARI, NEIGHBOURS, SELF_ATARI, LAST_DISTANCE, SECOND_DISTANCE = (
    0,
    1,
    2,
    10,
    11,
    28,
)


def mine(samples, least_count=1, most=10**6):
    return Patterns.mine(samples, dict.fromkeys(PATTERN_KINDS, most), least_count)


def played(game, vertices):
    moves = np.array(actions(vertices, game.size))
    return [Sample([game] * len(moves), moves, np.zeros(len(moves)))]


def having(features, game, patterns=None, tree_rows=False):
    patterns = patterns or mine(played(game, "A1"), least_count=2)
    cells, active = patterns.features.active([game], tree_rows=tree_rows)
    return {to_vertex(cell, game.size) for cell in cells[np.isin(active, features)]}


@pytest.fixture(scope="module")
def patterns(tmp_path_factory):
    records = starter_records()[:100] + [random_record(9, seed) for seed in range(30)]
    positions = make_positions(tmp_path_factory.mktemp("games"), records)
    return mine(positions.samples(positions.spread(None)))


@pytest.fixture(scope="module")
def policy(patterns):
    weights = np.random.default_rng(0).normal(size=(2, len(patterns.features))).astype(np.float32)
    return RolloutPolicy(patterns, *weights)


def test_saving_stones_by_extending_or_capturing():
    game = drawn(
        """
        . . . . . . .
        . . . . . . .
        . . X . . . .
        . X O . . . .
        . O X . . . .
        . . . . . . .
        . . . . . . .
    """,
        WHITE,
    )
    assert having([SAVES_ATARI], game.after(actions("C2", 7))) == {"D3", "D4"}
    assert having([SAVES_ATARI], game.after(actions("G7", 7))) == set()


def test_neighbours_distances_and_self_atari():
    game = Game(7).after(actions("G7 B1", 7))
    assert having(range(NEIGHBOURS, NEIGHBOURS + 8), game) == {"A1", "A2", "B2", "C2", "C1"}
    assert having([SELF_ATARI], game, tree_rows=True) == {"A1"}
    assert having([LAST_DISTANCE + 1], game, tree_rows=True) == {"A2", "B3", "C2", "D1"}
    assert having([SECOND_DISTANCE], game, tree_rows=True) == {"F7", "G6"}


def test_a_response_pattern_matches_its_images_in_either_colour():
    patterns = mine(played(Game(9).after(actions("E5 E6", 9)), "D6"))
    game = Game(9, first=WHITE).after(actions("D4 E4", 9))
    assert having([IS_RESPONSE], game, patterns) == {"E3", "E5"}
    assert having([IS_RESPONSE], game.after(actions("pass F4", 9)), patterns) == set()


def test_nakade_tells_the_vital_point_from_the_others():
    game = drawn(
        """
        X X X O .
        O O . . .
        . . . . .
        . . . . .
        . . . . .
    """,
        WHITE,
    ).after(actions("C4", 5))
    assert len(mine(played(game, "B5")).keys["nakade"]) == 1
    assert len(mine(played(game, "A5 C5")).keys["nakade"]) == 1
    assert len(mine(played(game, "A5 B5")).keys["nakade"]) == 2
    assert len(mine(played(game, "E1")).keys["nakade"]) == 0


def test_patterns_see_liberties_and_the_diamond_sees_further():
    def kinds(*others):
        boards = [Game(9, black=actions(extra, 9), white=actions("E6", 9)) for extra in others]
        keys = mine([played(board, "E5")[0] for board in boards]).keys
        return len(keys["square"]), len(keys["diamond"])

    assert kinds("", "C5") == (1, 2)
    assert kinds("", "E7") == (1, 2)  # four liberties and three are alike
    assert kinds("D6", "D6 E7") == (2, 2)


def test_mining_keeps_the_commonest_patterns():
    samples = played(Game(9), "E5 D4 C3 A1 J9 A5")
    assert [len(mine(samples, count).keys["square"]) for count in (1, 2, 3, 4)] == [3, 2, 1, 0]
    assert mine(samples, most=1).keys["square"] == mine(samples, 3).keys["square"]


@pytest.mark.parametrize("symmetry", range(8))
def test_patterns_are_the_same_under_every_symmetry(patterns, symmetry):
    weights = np.random.default_rng(1).normal(size=len(patterns.features)).astype(np.float32)
    weights[NEIGHBOURS : NEIGHBOURS + 8] = 0  # the paper gives each direction its own weight
    policy = RolloutPolicy(patterns, weights, weights)
    for record in starter_records()[:10]:
        moves = list(record.actions[:40])
        games = [Game(9).after(moves), Game(9).after(action_images(9)[symmetry, moves].tolist())]
        original, image = policy.tree_policy(games).policy.reshape(2, 9, 9)
        np.testing.assert_allclose(oracle.turned(original, symmetry), image, atol=1e-5)


@pytest.mark.parametrize("size", [7, 9, 19])
def test_incremental_play_draws_from_the_softmax_that_was_trained(policy, size):
    start, draws = Game(size, ko="simple"), 20_000
    for seed in range(3):
        moves = random_record(size, seed).actions
        for turn in range(seed, len(moves), len(moves) // 30):
            logits = policy.policy([start.after(moves[:turn])]).policy[0].astype(float)
            counts = policy.native.draw_counts(start, moves[:turn], draws, seed)
            shares = (
                np.append(softmax(logits), 0)
                if np.isfinite(logits).any()
                else np.eye(size**2 + 1)[-1]
            )
            low, high = stats.binom.interval(1 - 1e-8, draws, shares)
            assert ((low <= counts) & (counts <= high)).all()


def test_only_sensible_moves_have_a_logit(policy):
    games = [random_record(9, seed, 90).replay() for seed in range(10)]
    games = [Game(9, ko="simple").after(game.actions) for game in games]
    assert (np.isfinite(policy.tree_policy(games).policy) == sensible_moves(games)).all()


def test_a_rollouts_outcome_is_for_the_side_to_move(policy):
    settled = "X.XXO.O XXXXOOO X.XXO.O XXXXOOO XXXXOOO XXXXOOO XXXXOOO"
    games = [drawn(settled, first, komi=komi) for komi in (6.5, 7, 7.5) for first in (BLACK, WHITE)]
    assert policy.rollouts(games, np.arange(6, dtype=np.uint64)).value.tolist() == [
        1,
        -1,
        0,
        0,
        -1,
        1,
    ]


def test_rollouts_depend_on_their_seed_alone_and_end_by_the_cap(policy):
    seeds = np.arange(300, dtype=np.uint64)
    _, lengths = policy.native.rollouts([Game(9)] * 300, seeds)
    _, backwards = policy.native.rollouts([Game(9)] * 300, seeds[::-1].copy())
    assert lengths.tolist() == backwards[::-1].tolist()
    assert 81 < np.median(lengths) < lengths.max() <= 3 * 81


def test_a_saved_policy_loads_whole(policy, tmp_path):
    policy.save(tmp_path, 9, data="")
    loaded, games = RolloutPolicy.load(tmp_path, 9), [r.replay(30) for r in starter_records()[:9]]
    np.testing.assert_array_equal(loaded.policy(games).policy, policy.policy(games).policy)
    np.testing.assert_array_equal(
        loaded.tree_policy(games).policy, policy.tree_policy(games).policy
    )


def test_the_core_refuses_weights_and_seeds_that_do_not_fit(patterns, policy):
    size = len(patterns.features)
    for weights in (np.zeros(size - 1, np.float32), np.full(size, np.nan, np.float32)):
        with pytest.raises(ValueError, match="weight"):
            RolloutPolicy(patterns, weights, weights)
    with pytest.raises(ValueError, match="each game needs one"):
        policy.rollouts([split_board(7.5)] * 2, np.zeros(1, np.uint64))
