"""A game that the source knows nothing of goes through the whole Zero loop."""

import importlib
import multiprocessing
import operator
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from support.tictactoe import GAME, TicTacToe

from keima import KeimaError
from keima.arena.standings import Standings
from keima.base.files import write_json
from keima.data.replay_buffer import ReplayBuffer
from keima.data.store import GameStore, StoreWriter
from keima.games import find_game
from keima.games.spec import transformed
from keima.players.parsing import parse_player
from keima.players.searching import uniform_evaluator
from keima.stages.job import Job
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table
from keima.stages.zero.networks import load_evaluator, new_network
from keima.training.selfplay.zero import SelfPlay
from keima.training.zero import ZeroModule

SETTINGS = [
    "zero={game: 'support.tictactoe:GAME', size: 19, window: 3}",
    "zero.network={depth: 1, width: 16, policy_head: dense, value_head: dense}",
    "zero.search={simulations: 16, value_scale: 0.2}",
    "zero.self_play={games: 64, played_out_share: 1, sampled_moves: 9}",
    "zero.training={steps: 60, batch_size: 64, learning_rate: 0.01}",
    "generations=6",
    "zero_tournament={generations: 2, openings: 8, opening_moves: 1, simulations: 16}",
    "zero_tournament.anchors=[uniform, random]",
    "resources={cores: 1, devices: 1}",
]


def positions_with_a_wrong_move():
    found = {TicTacToe(np.random.default_rng(n).permutation(9)[: 4 + n % 3]) for n in range(150)}
    for state in found:
        if not any(TicTacToe(state.actions[:n]).is_over for n in range(8)):
            results = {cell: -state.after([cell]).minimax() for cell in state.free()}
            if len(set(results.values())) > 1:
                yield state, [cell for cell in results if results[cell] == max(results.values())]


def test_tic_tac_toe_trains_gets_stronger_and_plays(tmp_path):
    recipe = load_recipe("zero-quick", SETTINGS)
    for stage in stage_table(recipe):
        inputs = {name: tmp_path / name for name in stage.after}
        (out := tmp_path / stage.name).mkdir()
        job = Job(recipe, inputs, {}, tmp_path / "work" / stage.name, out)
        job = Job(**vars(job) | {"generations": stage.generations})
        write_json(out / "metrics.json", importlib.import_module(stage.module).run(job))

    states, right = zip(*positions_with_a_wrong_move(), strict=True)
    first, last = (
        np.mean([move in cells for move, cells in zip(policy.argmax(1), right, strict=True)])
        for model in ("zero-1-6/models/0000", "zero-1-6")
        for policy in [load_evaluator(recipe, tmp_path / model)(states).policy]
    )
    assert first < 0.55 < 0.8 < last
    rows = {row.player: row for row in Standings.load(tmp_path / "tournament").rows}
    assert rows["gen-6"].points_against["random"] >= 12
    assert "Tic-Tac-Toe" in (tmp_path / "report/index.html").read_text()

    bot = parse_player(f"zero,from={tmp_path / 'zero-1-6'},sims=200").bot(game=GAME.name)
    state = TicTacToe()
    while not state.is_over:
        state.play(bot.move(state, state.to_move))
    assert state.outcome() == 0


def test_planes_and_actions_are_transformed_alike():
    state, encoder = TicTacToe("015"), GAME.encoder("")
    planes = transformed(encoder.encode([state] * 8), np.arange(8, dtype=np.uint8))
    images = [TicTacToe(image[[*state.actions]]) for image in GAME.action_images(3)]
    assert np.array_equal(planes, encoder.encode(images))


@pytest.mark.parametrize(
    ("game", "complaint"),
    [("checkers", "no game 'checkers'"), ("no.such:GAME", "Cannot import"), ("os:sep", "GameSpec")],
)
def test_a_game_that_is_not_there_is_refused(game, complaint):
    with pytest.raises(KeimaError, match=complaint):
        load_recipe("zero-quick", [f"zero.game={game}"])


def test_a_stored_name_imports_nothing():
    with pytest.raises(KeimaError, match="There is no game"):
        find_game("support.tictactoe:GAME")


def test_a_loader_process_needs_no_recipe_to_read_its_games(tmp_path):
    recipe = load_recipe("zero-quick", SETTINGS)
    network, zero = new_network(recipe), recipe.zero
    games = SelfPlay(zero.search, zero.self_play, 0, 1, -1, False)
    writer = StoreWriter(tmp_path / "games", 3, GAME.name)
    for game in games.play(range(2), GAME, lambda _: TicTacToe(), uniform_evaluator(GAME)):
        writer.add(game)
    writer.close()
    buffer = ReplayBuffer({"1": GameStore(writer.folder)}, tmp_path, False, network.encoder)
    batches = ZeroModule(network, buffer, True, zero.training, recipe.resources, 0).batches()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        theirs = pool.submit(operator.getitem, batches, 0).result()
    assert np.array_equal(theirs["planes"], batches[0]["planes"])
