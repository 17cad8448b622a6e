from dataclasses import replace

import numpy as np
import pytest

from keima.data.replay_buffer import ReplayBuffer
from keima.data.store import GameStore, StoredGame, StoreWriter
from keima.games.go import GO
from keima.go import BLACK, Game, legal_moves, sensible_moves
from keima.go.record import Record
from keima.networks.evaluator import NetOutput
from keima.search.settings import ZeroSearchSettings
from keima.training.selfplay.resignation import NEVER, safe_threshold, self_play_statistics
from keima.training.selfplay.settings import SelfPlaySettings
from keima.training.selfplay.zero import SelfPlay

SEARCH = ZeroSearchSettings(simulations=12, leaves_per_batch=1, noise_share=0)


def play(network, games=8, threshold=NEVER, owners=False, search=SEARCH, **settings):
    generation = SelfPlay(search, SelfPlaySettings(**settings), 0, 1, threshold, owners)
    return generation.play(range(games), GO, lambda _: Game(5, 0.5, max_moves=50), network)


def white_is_lost(games, seeds):
    logits = np.where(sensible_moves(games), 0, -np.inf)
    logits = np.hstack([logits, np.full((len(games), 1), -20)]).astype(np.float32)
    return NetOutput(logits, np.float32([0.9 if g.to_move == BLACK else -0.9 for g in games]))


def is_most_visited(game):
    rows = zip(game.train_on, game.target_actions, game.target_shares, strict=True)
    return [
        shares[actions.index(game.record.actions[turn])] == max(shares)
        for turn, actions, shares in rows
    ]


def test_the_first_moves_are_sampled_and_the_rest_are_the_most_visited():
    games = play(
        white_is_lost, search=SEARCH.model_copy(update={"simulations": 40}), sampled_moves=6
    )
    assert all(all(is_most_visited(game)[6:]) for game in games)
    assert not all(all(is_most_visited(game)[:6]) for game in games)
    assert all(game.train_on == tuple(range(len(game.record.actions))) for game in games)


def test_a_fast_search_plays_a_move_and_teaches_nothing():
    games = play(white_is_lost, 16, full_search_share=0.25, fast_simulations=2)
    taught, moves = (sum(len(getattr(g, n)) for g in games) for n in ("train_on", "root_values"))
    assert taught / moves == pytest.approx(0.25, abs=0.07)
    shares = np.concatenate([row for game in games for row in game.target_shares])
    assert shares.min() < 1 / 11


@pytest.mark.parametrize("owners", [False, True])
def test_a_lost_game_is_resigned_unless_it_is_one_to_play_out(owners):
    games = play(white_is_lost, threshold=-0.8, owners=owners, played_out_share=0.25)
    resigned = [game.record.result == "B+R" for game in games]
    assert resigned == [False, True, True, True] * 2
    assert [game.played_out for game in games] == [owners or not each for each in resigned]
    assert (games[1].train_on, len(games[1].root_values)) == ((0,), 2)
    assert games[1].record.replay().passes == 2 or not owners or len(games[1].record.actions) == 50


def test_the_threshold_tightens_until_at_most_five_in_a_hundred_winners_would_resign():
    settings = SelfPlaySettings(played_out_share=0.999)
    lows = [*np.linspace(-0.99, -0.88, 12), *np.linspace(-0.6, 0.5, 88)]
    won_by_white = Record(9, 7.5, (40, 41, 81, 81), result="W+7.5")
    games = [StoredGame(won_by_white, "", "train", root_values=(-1, low, -1, 1)) for low in lows]
    figures, found = self_play_statistics(games, settings, threshold=-0.85)
    assert (figures["false_resignations"], found) == (0.12, lows)

    threshold = safe_threshold(found, settings)
    assert self_play_statistics(games, settings, threshold)[0]["false_resignations"] == 0.05
    assert safe_threshold(found[12:], settings) == pytest.approx(-0.55, abs=0.01)
    assert safe_threshold([0.9] * 100, settings) == settings.highest_threshold
    assert safe_threshold([], settings) == NEVER


def test_a_generations_figures_show_a_colour_that_wins_by_passing():
    passed = Record(9, 7.5, (81, 81), result="W+7.5")
    fought = Record(9, 7.5, tuple(range(40)), result="B+R")
    games = [
        StoredGame(record, "", "train", root_values=(0,) * searches)
        for record, searches in [(passed, 2)] * 3 + [(fought, 31)]
    ]
    figures, _ = self_play_statistics(games, SelfPlaySettings(), NEVER)
    names = ("black_win_share", "game_length", "early_passes", "resigned")
    assert [figures[name] for name in names] == [0.25, 9, 0.75, 0.25]


def test_the_window_gives_back_what_each_search_found(tmp_path):
    games, stores = play(white_is_lost, 6, full_search_share=0.5, fast_simulations=2), {}
    games[1] = replace(games[1], played_out=False)
    games[2] = replace(games[2], train_on=(), target_actions=(), target_shares=())
    for name, some in (("1", games[:4]), ("2", games[4:])):
        writer = StoreWriter(tmp_path / name, 5)
        for game in some:
            writer.add(game)
        writer.close()
        stores[name] = GameStore(writer.folder)
    window = ReplayBuffer(stores, tmp_path / "cache", True, GO.encoder("history"))
    order = np.random.default_rng(0).permutation(len(window))
    sample = window.take(order)

    expected = [(game, place) for game in games for place in range(len(game.train_on))]
    assert len(expected) == len(window) > 50
    for row, (game, place) in enumerate(expected[number] for number in order):
        turn, position = game.train_on[place], sample.games[row]
        assert position.actions == list(game.record.actions[:turn])
        found = sample.targets[row, list(game.target_actions[place])]
        assert found == pytest.approx(game.target_shares[place])
        assert not sample.targets[row, :-1][~legal_moves([position])[0]].any()
        lead = (game.record.replay().black_score() + 0.5) * (-1) ** turn
        assert (
            sample.owners[row].sum() == lead
            if game.played_out
            else np.isnan(sample.owners[row]).all()
        )
        assert sample.outcomes[row] == game.record.black_outcome * (-1) ** turn
