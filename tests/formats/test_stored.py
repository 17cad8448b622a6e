"""The files in `stored` were made by released versions. Never change them; add new ones."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support.games import make_positions, starter_records
from support.networks import ONE_CORE, frozen, tiny_policy

from keima import KeimaError
from keima.arena.match import Match
from keima.arena.referee import Conditions
from keima.arena.standings import Standings
from keima.base.files import read_json, write_json
from keima.data.positions import PositionDataset
from keima.data.store import GameStore, StoredGame
from keima.games import find_game
from keima.go import WHITE, Game
from keima.go.record import Record
from keima.networks.hardware import Hardware
from keima.networks.networks import PolicyNetwork, ValueNetwork
from keima.networks.rollout import RolloutPolicy
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.pipeline.experiments.grid import plan_runs
from keima.pipeline.experiments.sweep import Sweep
from keima.pipeline.workspace.scaffold import prepare
from keima.players.parsing import parse_player
from keima.stages.job import Job
from keima.stages.recipe import load_recipe
from keima.stages.zero import generations
from keima.training.checkpoints import Checkpoint
from keima.training.fit import fit
from keima.training.settings import SlSettings
from keima.training.supervised import PolicyModule

STORED = Path(__file__).with_name("stored")
ANSWERS = read_json(STORED / "answers.json")
GAMES = {9: Game(9).after([40, 20, 30]), 5: Game(5).after([12, 6, 7])}


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copytree(STORED / name, tmp_path / name)


def test_a_game_store(tmp_path):
    texts = ("W+R", "黒", "white", "1d", "2p", "2020-01-02")
    store = GameStore(STORED / "store-1")
    assert list(store) == [
        StoredGame(
            Record(9, 0.5, (40, 81, 3), (20, 60), (), WHITE, *texts), "a.zip/b.sgf", "train"
        ),
        StoredGame(Record(9, 7, (0, 1, 2, 3), result="0"), "value-games#1", "test", (1, 3)),
    ]
    sample = PositionDataset(store, tmp_path).take(np.arange(4))
    assert (sample.moves.tolist(), sample.outcomes.tolist()) == ([40, 3, 1, 3], [1, 1, 0, 0])


@pytest.mark.parametrize("name", [name for name in ANSWERS if not name.startswith("rollout")])
def test_a_network(name):
    network = (ValueNetwork if name.startswith("value") else PolicyNetwork).load(STORED / name)
    outputs = frozen(network)([GAMES[network.description.size]])
    assert outputs.ravel()[:8] == pytest.approx(ANSWERS[name], abs=3e-6)


@pytest.mark.parametrize(("name", "answers"), read_json(STORED / "zero-answers.json").items())
def test_a_zero_network(name, answers):
    evaluator = network_evaluator(ZeroNetwork.load(STORED / name), Hardware.choose(ONE_CORE))
    output = evaluator([GAMES[5]])
    assert [*output.policy[0, -3:], output.value[0]] == pytest.approx(answers, abs=3e-6)


@pytest.mark.parametrize(("name", "answers"), read_json(STORED / "piece-answers.json").items())
def test_a_network_and_a_game_of_chess_or_shogi(name, answers):
    (game,) = GameStore(STORED / name / "games")
    position = find_game(game.record.game).replay(game.record)
    assert position.fen() == answers["fen"]
    evaluator = network_evaluator(ZeroNetwork.load(STORED / name), Hardware.choose(ONE_CORE))
    output = evaluator([position])
    assert output.value[0] == pytest.approx(answers["value"], abs=3e-6)
    found = {move: output.policy[0, position.parse(move)] for move in answers["logits"]}
    assert found == pytest.approx(answers["logits"], abs=3e-6)


def test_a_block_of_generations_goes_further(tmp_path):
    changes = ["resources.cores=1", "zero.self_play.games=2", "zero.training.optimizer=sgd"]
    inputs, out = {"zero-1-1": STORED / "generations-1"}, tmp_path / "out"
    out.mkdir()
    recipe = load_recipe("zero-smoke", [*changes, "zero.gate.games=0"])
    generations.run(Job(recipe, inputs, {}, tmp_path, out, generations=range(2, 3)))
    assert pd.read_csv(out / "curves.csv")["played_by"].tolist() == [0, 1]
    assert Checkpoint.load(out / "checkpoint.pt").step == 20


def test_a_rollout_policy():
    policy = RolloutPolicy.load(STORED / "rollout-1")
    logits = [each([GAMES[9]]).policy[0, 21:25] for each in (policy.policy, policy.tree_policy)]
    assert np.concatenate(logits) == pytest.approx(ANSWERS["rollout-1"], abs=3e-6)


def test_a_checkpoint(copy, tmp_path):
    positions, folder = make_positions(tmp_path, starter_records()[:2]), copy("checkpoint-1")
    settings = SlSettings(steps=3, batch_size=8, optimizer="muon", validation_positions=4)
    network = tiny_policy(trunk="residual", depth=1, width=2)
    module = PolicyModule(network, [(positions, 8)], positions, settings, ONE_CORE, seed=1)
    assert [point["step"] for point in fit(module, folder)] == [2, 3]


def test_a_match_goes_further(copy):
    folder = copy("match-1")
    assert [row.points for row in Standings.load(folder).rows] == [2, 0]
    players = [parse_player("uct,sims=2"), parse_player("random")]
    standings, played = Match(players, Conditions(size=5, opening_moves=2)).run(4, folder, 1)
    assert (standings.games, played[0].record.actions[:4]) == (4, (12, 11, 16, 23))


def test_a_workspace(copy):
    recipe = prepare(root := copy("workspace-1"))
    assert "sharpness_rate" in (root / "params.yaml").read_text()  # or `dvc exp run -S` would fail
    assert (recipe.name, recipe.sl_policy.steps, recipe.cluster.tournament.shards) == (
        "smoke",
        60,
        2,
    )


def _cut(file):
    file.write_bytes(file.read_bytes()[:-9])


def _foreign(file):
    other = STORED / "rollout-1/model.safetensors"
    {
        ".json": lambda: write_json(file, {"format": 1}),
        ".parquet": lambda: pd.DataFrame({"size": ["a", "b"]}).to_parquet(file),
    }.get(file.suffix, lambda: shutil.copy(other, file))()


def _newer(file):
    write_json(file, read_json(file) | {"format": 99})


_FILES = {
    "store-1/_store.json": lambda folder: list(GameStore(folder)),
    "store-1/part-00000.parquet": lambda folder: list(GameStore(folder)),
    "policy-plain-1/model.json": PolicyNetwork.load,
    "policy-plain-1/model.safetensors": PolicyNetwork.load,
    "rollout-1/model.json": RolloutPolicy.load,
    "checkpoint-1/checkpoint.pt": lambda folder: Checkpoint.load(folder / "checkpoint.pt"),
    "match-1/standings.json": Standings.load,
}


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        (name, spoil)
        for name in _FILES
        for spoil in (_cut, _foreign, *[_newer] * name.endswith(".json"))
    ],
)
@pytest.mark.filterwarnings("ignore:Detected pickle")
def test_a_spoilt_file_is_refused(copy, tmp_path, name, spoil):
    folder = copy(Path(name).parent)
    spoil(tmp_path / name)
    with pytest.raises(KeimaError, match="Upgrade" if spoil is _newer else "damaged|is not a"):
        _FILES[name](folder)


def test_a_sweep_finds_the_folders_of_its_runs(tmp_path):
    sweep = Sweep(shutil.copytree(STORED / "sweep-1", tmp_path / "sweep"), None, [])
    folders = dict(sweep.manifest.folders)
    planned = plan_runs(sweep.base, sweep.manifest.vary, sweep.manifest.seeds)
    with sweep.claimed(planned, []):
        assert [run.recipe.sl_policy.network.width for run in planned] == [16, 32] * 3
    assert read_json(sweep.folder / "sweep.json")["folders"] == folders
