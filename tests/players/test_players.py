import numpy as np
import pytest
from support.games import actions, drawn, split_board

from keima.arena.ratings import cross_table
from keima.arena.schedule import play_schedule, schedule
from keima.go import BLACK, WHITE, Game
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.models.resolve import shipped_models
from keima.networks.evaluator import NetOutput
from keima.players.parsing import parse_player
from keima.players.policy import Exploring, PolicyPlayer, RandomPlayer, after_state_player
from keima.players.variants import Models
from keima.search.settings import SearchSettings
from keima.training.selfplay.settings import ValueGamesSettings
from keima.training.selfplay.value_games import play_value_games


def choices(player, game, count=1):
    return player.choose([game] * count, [np.random.default_rng(seed) for seed in range(count)])


def liking(**logits):
    def policy(games):
        row = np.full(games[0].size ** 2, -20, np.float32)
        row[actions(" ".join(logits), games[0].size)] = list(logits.values())
        return NetOutput(np.tile(row, (len(games), 1)))

    return policy


@pytest.mark.parametrize(("temperature", "share"), [(1, 3 / 4), (0.5, 9 / 10), (0, 1)])
def test_a_policy_is_sampled_at_its_temperature(temperature, share):
    player = PolicyPlayer(liking(A9=np.log(3), B9=0), temperature)
    assert choices(player, Game(9), 2000).count(0) / 2000 == pytest.approx(share, abs=0.03)


def test_clipped_sampling_cuts_the_top_probability_and_renormalises():
    player = PolicyPlayer(liking(A9=np.log(9), B9=0), cap=0.3)
    assert choices(player, Game(9), 2000).count(0) / 2000 == pytest.approx(3 / 4, abs=0.03)


def test_epsilon_is_the_share_of_random_moves():
    player = Exploring(PolicyPlayer(liking(A9=0), temperature=0), 0.2)
    assert choices(player, Game(9), 2000).count(0) / 2000 == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize("opening", ["A2 A1", "E5 A2 A1"])
def test_the_after_state_player_leaves_the_opponent_worst_off(opening):
    def stone_lead(games):
        leads = [2 * (g.stones() == g.to_move).sum() - (g.stones() > 0).sum() for g in games]
        return NetOutput(value=np.float32(leads))

    game = Game(9).after(actions(opening, 9))
    assert choices(after_state_player(stone_lead), game) == actions("B1", 9)


def test_no_player_breaks_superko():
    game = Game(9).after(actions("B1 A2 C2 B2 D1 E5 A1 C1", 9))
    for player in (
        PolicyPlayer(liking(B1=50)),
        RandomPlayer(),
        parse_player("uct,sims=2").player(),
    ):
        assert actions("B1", 9)[0] not in choices(player, game, 300)


def test_a_policy_fills_no_eye_and_passes_out_only_a_won_game():
    player = PolicyPlayer(liking(A1=0))
    assert choices(player, drawn("XXXXX XXXXX XXXXX XXXXX .X.XX")) == [25]
    assert choices(player, split_board(7.5, first=WHITE).after([81])) == [81]
    assert choices(player, split_board(9.5, first=WHITE).after([81])) != [81]


def test_uct_beats_random_play_with_both_colours():
    players = {"uct": parse_player("uct,sims=150").player(), "random": RandomPlayer()}
    records = play_schedule(schedule(list(players), [()] * 8), players, Game(5, 0.5), seed=0)
    assert cross_table(records, list(players))[0, 1] >= 15


class Spy(RandomPlayer):
    def __init__(self):
        super().__init__()
        object.__setattr__(self, "turns", [])

    def choose(self, games, rngs):
        self.turns.extend(game.turn for game in games)
        return super().choose(games, rngs)


def test_a_value_game_is_sl_then_one_random_move_then_rl():
    settings, firsts = ValueGamesSettings(latest_random_move=6), set()
    for number in range(40):
        sl, rl = Spy(), Spy()
        (game,) = play_value_games(range(number, number + 1), Game(5), sl, rl, settings, seed=0)
        (first,) = game.train_on
        assert sl.turns == list(range(first - 1))
        assert rl.turns == list(range(first, len(game.record.actions)))
        firsts.add(first)
    assert firsts == {1, 2, 3, 4, 5, 6}


def test_value_games_depend_on_their_number_alone():
    settings, player = ValueGamesSettings(positions_per_game=4, held_out_every=5), RandomPlayer()
    whole, *parts = (
        play_value_games(numbers, Game(7), player, player, settings, seed=3)
        for numbers in (range(10), range(4), range(4, 10))
    )
    assert whole == parts[0] + parts[1]
    assert [game.split for game in whole[:5]] == ["train", "validation", "test", "train", "train"]
    assert max(len(set(game.train_on)) for game in whole) == 4


def test_each_variant_uses_the_parts_that_its_name_says():
    models = Models(shipped_models(9))
    games = [Game(9).after([40, 30])]

    def is_network(priors, network):
        found = priors.policy(games).policy
        return np.allclose(found, network(games), atol=0.1)

    for name in ("rvp", "vp", "rp", "rv", "v", "r"):
        evaluator = models.player(name, SearchSettings()).evaluators
        uses = (evaluator.rollouts, evaluator.value, is_network(evaluator.policy, models.sl))
        assert [bool(part) for part in uses] == [letter in name for letter in "rvp"]
    priors = models.player("vp", SearchSettings(priors="rl")).evaluators.policy
    assert (is_network(priors, models.rl), is_network(priors, models.sl)) == (True, False)


@pytest.mark.parametrize("text", ["alphago", "zero", "vp", "v"])
def test_a_batched_player_searches_as_its_bot_does(text):
    """The pipeline's tournament uses the first, and `keima match` the second."""
    spec, game = parse_player(f"{text},sims=24,symmetries=1", size=9), Game(9).after([40, 30])
    search = spec.bot().session.batched(MatchState.of(Record.of(game), "tromp-taylor"), BLACK)
    player = spec.player()
    assert (player.settings, player.lower_bound) == (search.settings, spec.settings.lower_bound)
    assert player.evaluators.value([game]).value == search.evaluators.value([game]).value
    ours, theirs = (each.evaluators.policy([game]).policy[0, :-1] for each in (player, search))
    assert ours.argsort()[-5:].tolist() == theirs.argsort()[-5:].tolist()
