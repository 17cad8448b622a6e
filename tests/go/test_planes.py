import numpy as np
import pytest
from support import oracle
from support.games import archive_records, random_record, starter_records

from keima.games.go import GO
from keima.go import BLACK, WHITE, Game
from keima.go.planes import encode, encode_history
from keima.go.record import Record
from keima.go.symmetry import action_images
from keima.models.standalone.encoder import history_planes


def check(records, every):
    """Return how often each plane was set, so that a test can show what it covered."""
    seen = np.zeros(49, int)
    for number, record in enumerate(records):
        boards = oracle.history(record)
        for turn in range(number % every, len(boards), every):
            expected = oracle.planes(boards[: turn + 1])
            encoded = encode([record.replay(turn)] * 8, 49, range(8))
            for symmetry in range(8):
                np.testing.assert_array_equal(encoded[symmetry], oracle.turned(expected, symmetry))
            seen += expected.any(axis=(1, 2))
    return seen


def test_random_games_agree_with_the_oracle_under_all_symmetries():
    records = [random_record(size, seed) for size in (5, 7, 9) for seed in range(5)]
    seen = check([*records, random_record(13, 0)], every=3)
    assert np.flatnonzero(seen == 0).tolist() == [47]


def test_starter_games_agree_with_the_oracle():
    assert check(starter_records()[:12], every=4)[44:46].min() > 10


def test_kgs_games_agree_with_the_oracle(kgs_january):
    records = archive_records(kgs_january, 16)
    assert any(record.black_setup for record in records)
    assert check(records, every=13)[44:46].min() > 10


@pytest.mark.parametrize(
    ("black", "white", "first", "is_handicap"),
    [
        (range(2), (), WHITE, True),
        (range(9), (), WHITE, True),
        (range(10), (), WHITE, False),
        (range(2), (), BLACK, False),
        (range(2), (80,), WHITE, False),
        ((), (80,), BLACK, False),
    ],
)
def test_setup_stones_are_old_unless_they_are_a_handicap(black, white, first, is_handicap):
    record = Record(9, 0.5, tuple(range(36, 45)), tuple(black), white, first)
    for turn in range(10):
        game, boards = record.replay(turn), oracle.history(record, turn)
        features, history = encode([game], 49)[0], encode_history([game])[0]
        ages = features[4:12, game.setup() > 0].argmax(0) + 1
        boards_with_each = history[:16, game.setup() > 0].sum(0)
        assert {*ages, *boards_with_each} == {min(turn + 1, 8) if is_handicap else 8}
        np.testing.assert_array_equal(features, oracle.planes(boards))
        np.testing.assert_array_equal(history, history_planes(boards))


def test_a_captured_setup_stone_is_on_all_the_earlier_boards():
    game = Game(5, black=[1], white=[0]).after([5])
    assert encode_history([game])[0, :16:2, 0, 0].tolist() == [0, *[1] * 7]


@pytest.mark.parametrize("planes", [1, 4, 12, 20, 21, 44, 45, 48])
def test_fewer_planes_are_the_first_ones(planes):
    games = [record.replay(30) for record in starter_records()[:20]]
    np.testing.assert_array_equal(encode(games, planes), encode(games, 49)[:, :planes])


@pytest.mark.parametrize("symmetry", range(8))
def test_an_action_follows_its_point_and_pass_stays_pass(symmetry):
    images = action_images(7)[symmetry]
    assert images[49] == 49
    for action in range(49):
        stone = encode([Game(7).after([action])], 2, symmetry)[0, 1]
        assert np.flatnonzero(stone).tolist() == [images[action]]


def test_the_images_of_a_game_share_one_canonical_form():
    moves = [1, 20, 81, 33]
    assert len({GO.canonical(image, 9) for image in action_images(9)[:, moves]}) == 1
    assert GO.canonical(moves, 9) != GO.canonical([1, 20, 81, 34], 9)


@pytest.mark.parametrize(("planes", "symmetry"), [(0, 0), (50, 0), (48, 8)])
def test_planes_and_symmetries_that_do_not_exist_are_refused(planes, symmetry):
    with pytest.raises(ValueError, match="must be from"):
        encode([Game(9)], planes, symmetry)
