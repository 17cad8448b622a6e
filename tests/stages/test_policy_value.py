"""The network for every board and komi: its labels, its three stages, and its player."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from support import commands
from support.commands import call
from support.games import starter_records
from support.networks import evaluator_of

from keima import KeimaError
from keima.base.settings import Resources
from keima.data.ownership import OwnershipDataset
from keima.data.store import GameStore, StoredGame, StoreWriter
from keima.go import BLACK, WHITE, Game
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.go.sgf import write_sgf
from keima.models.resolve import SHIPPED_POLICY_VALUE, find_part, shipped_models
from keima.networks.accuracy import outcome_scores
from keima.networks.heads import score_loss
from keima.networks.model_files import describe
from keima.networks.settings import ZeroArchitecture
from keima.networks.zero import ZeroNetwork
from keima.pipeline.workspace.torchrun import check_batch
from keima.players.parsing import parse_player
from keima.stages import ingest, ownership, policy_value, policy_value_games
from keima.stages.job import Job
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table
from keima.training.batches import InterleavedBatches
from keima.training.policy_value import PolicyValueModule
from keima.training.ranks import Ranks
from keima.training.selfplay.ownership import consistent_with_result, label
from keima.training.settings import PolicyValueSettings

SMALL = [
    "ownership.rollouts=8",
    "policy_value={enabled: true, depth: 2, width: 16, steps: 120, batch_size: 32}",
    "policy_value={learning_rate: 0.01, warmup_steps: 5, evaluate_every: 120}",
    "policy_value={validation_positions: 64, test_positions: 500}",
    "ingest={size: 9, test_share: 0.1}",
    "resources={cores: 1, devices: 1}",
]


def run(root, module, name, /, *changes, **inputs):
    folders = {stage: root / stage for stage in ("data", "ingest", "ownership")}
    folders["rollout-policy"] = shipped_models(9) / "rollout-policy"
    folders |= {key.replace("_", "-"): root / folder for key, folder in inputs.items()}
    for folder in (root / name, root / "work" / name):
        folder.mkdir(parents=True)
    digests = {key: f"digest of {key}" for key in folders}
    recipe = load_recipe("smoke", [*SMALL, *changes])
    return module.run(Job(recipe, folders, digests, root / "work" / name, root / name))


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    root = tmp_path_factory.mktemp("policy-value")
    (root / "data").mkdir()
    small = [Record(7, 9, (24, n, 49, 49), result="B+R") for n in range(8)]
    games = map(write_sgf, [*starter_records(), *small])
    (root / "data/games.sgf").write_text("".join(games))
    run(root, ingest, "ingest")
    labels = run(root, ownership, "ownership", "ownership.other_sizes=[7]")
    return root, labels, run(root, policy_value, "model")


def test_a_label_takes_only_the_rollouts_that_agree_with_the_result():
    owners = np.int8([[1] * 20 + [-1] * 5, [1] * 14 + [-1] * 11, [1] * 5 + [-1] * 20])
    for result, kept in (("B+R", [0, 1]), ("W+R", [2]), ("B+13.5", [0]), ("B+T", []), ("", [])):
        found = consistent_with_result(owners, Record(5, 0.5, (), result=result))
        assert found.tolist() == owners[kept].tolist(), result
    handicap = Record(5, 0.5, (), black_setup=(6, 8, 16), result="W+R")
    assert len(consistent_with_result(owners, handicap)) == 2
    assert label(owners)[[0, 10, 19, 24]].tolist() == [100, 99, -99, -100]


def test_the_labels_agree_with_the_results(trained):
    root, labels, _ = trained
    assert (labels["9x9"]["games"], labels["7x7"]["games"]) == (300, 8)
    assert labels["9x9"]["labelled"] > 270
    for game in GameStore(root / "ownership/9x9"):
        if game.black_ownership and game.record.stopped_by != "resignation":
            lead = sum(game.black_ownership) / 100 - game.record.komi
            assert abs(lead - float(game.record.result[2:]) * game.record.black_outcome) < 12


def test_samples_are_for_the_side_to_move(tmp_path):
    record = Record(5, 0.5, (0, 1), (6, 18), first=WHITE, black_rank="1k", white_rank="3d")
    writer = StoreWriter(tmp_path / "games", 5)
    writer.add(StoredGame(record, "", "train", black_ownership=(100,) * 20 + (-50,) * 5))
    writer.add(StoredGame(replace(record, black_rank=""), "", "train"))
    writer.close()
    sample = OwnershipDataset(GameStore(writer.folder), tmp_path / "c", "train").take(np.arange(4))
    assert sample.owners[:2, [0, 24]].tolist() == [[-1, 0.5], [1, -0.5]]
    assert np.isnan(sample.owners[2:]).all()
    assert (sample.komis.tolist(), sample.rank_gaps.tolist()) == ([-2.5, 2.5] * 2, [3, -3, 2, -2])


def test_the_score_error_is_against_the_results_of_counted_games(tmp_path):
    record = Record(5, 0.5, (12, 6))
    writer = StoreWriter(tmp_path / "games", 5)
    for result in ("B+3.5", "W+10.5", "B+R", "W+T"):
        game = replace(record, result=result)
        writer.add(StoredGame(game, "", "test", black_ownership=(100,) * 25))
    writer.close()
    games = OwnershipDataset(GameStore(writer.folder), tmp_path / "cache", "test")
    untrained = ZeroNetwork.new(ZeroArchitecture.for_any_board(1, 16), 5, 0.5, seed=0)
    errors = outcome_scores(evaluator_of(untrained), games.samples(np.arange(8)))["score_error"]
    assert errors[:4].tolist() == [4, 4, 10, 10]  # it expects White to win by the komi
    assert np.isnan(errors[4:]).all()


def test_the_score_loss_is_a_logistic_likelihood():
    lead, scale, final = torch.tensor([[3.0, 0], [2, 1], [7, torch.nan]])
    density = np.exp(-2) / (2 * (1 + np.exp(-2)) ** 2)
    assert score_loss(lead, scale, final).item() == pytest.approx(-np.log(density) / 2)


def test_each_board_gets_its_share_of_steps_and_skips_no_batch():
    batches = InterleavedBatches([range(100), range(100, 200)], [3, 1])
    assert [batches[step] for step in range(8)] == [0, 1, 100, 2, 3, 4, 101, 5]


def test_it_learns_moves_and_owners(trained):
    test = trained[2]["test"]
    assert test["top1"] > 0.15
    assert test["ownership"] > 0.65


def test_it_learns_owners_from_lambda_returns_too(trained):
    td = "policy_value.td={length: 4, stride: 5}"
    test = run(trained[0], policy_value, "td", td)["test"]
    assert test["ownership"] > 0.65
    assert test["score_error"] != trained[2]["test"]["score_error"]


@pytest.mark.parametrize("length", [1, 4])
def test_ranks_have_the_gradient_of_one_process(trained, tmp_path, length):
    store = GameStore(trained[0] / "ownership/9x9")
    archives, self_play = ([OwnershipDataset(store, tmp_path, "train", w)] for w in (1, 0))
    settings = PolicyValueSettings(batch_size=32, self_play_share=0.3, td={"length": length})

    def gradient(count):
        network = ZeroNetwork.load(trained[0] / "model")
        module = PolicyValueModule(network, archives, self_play, {}, settings, Resources(), 0)
        for rank in range(count):
            module.ranks = Ranks(rank, count)
            batch = {name: torch.from_numpy(a) for name, a in module.batches()[3].items()}
            (module.train().training_step(batch)["loss"] / count).backward()
        return torch.cat([weights.grad.flatten() for weights in network.parameters()])

    torch.testing.assert_close(gradient(8), gradient(1), atol=1e-4, rtol=1e-3)


def test_a_batch_must_hold_whole_sequences_for_each_rank():
    changes = ["policy_value={enabled: true, batch_size: 32, td: {length: 16}}"]
    recipe = load_recipe("smoke", changes)
    (stage,) = (stage for stage in stage_table(recipe) if stage.name == "policy-value")
    check_batch(recipe, stage, 2)
    with pytest.raises(KeimaError, match=r"4 ranks in sequences of 16\. Make it 64"):
        check_batch(recipe, stage, 4)
    with pytest.raises(KeimaError, match=r"multiple of td\.length"):
        load_recipe("smoke", [*changes, "policy_value.batch_size=40"])


@pytest.mark.parametrize("size", [5, 9, 13])
def test_one_network_reads_any_board_and_komi(trained, size):
    network = evaluator_of(ZeroNetwork.load(trained[0] / "model", size))
    output = network([Game(size, komi).after(moves) for moves in ([], [12]) for komi in (-20, 20)])
    assert (output.policy.shape, output.ownership.shape) == ((4, size**2 + 1), (4, size**2))
    assert output.score == pytest.approx(output.ownership.sum(1) + np.array([20, -20, -20, 20]))
    assert np.sign(output.value).tolist() == np.sign(output.score).tolist()
    assert output.value[0] > output.value[1]
    assert output.value[2] < output.value[3]


def test_it_goes_on_from_a_model_with_games_of_its_own(trained):
    root, start = trained[0], "policy_value.start=model"
    games = "policy_value_games={games: 24, games_per_block: 8, sizes: [9, 7], handicap_share: 0.5}"
    run(root, policy_value_games, "games", start, games, start="model")
    stores = [GameStore(root / "games" / board) for board in ("9x9", "7x7")]
    assert list(map(len, stores)) == [16, 8]
    assert {bool(game.record.black_setup) for game in stores[0]} == {True, False}
    assert all(game.black_ownership and game.record.replay() for game in stores[0])

    more = "policy_value={steps: 4, learning_rate: 0.0001, depth: 7}"
    again = run(root, policy_value, "again", start, more, start="model", policy_value_games="games")
    assert again["test"]["top1"] == pytest.approx(trained[2]["test"]["top1"], abs=0.03)
    found = describe(root / "again")
    assert (found.architecture.depth, found.start) == (2, "digest of start")


def test_a_distilled_network_keeps_its_judgement_while_it_learns_moves(trained):
    root, start = trained[0], "policy_value={start: shipped, steps: 50, learning_rate: 0.0002}"
    games = [record.replay(30) for record in starter_records()[:100] if len(record.actions) > 30]
    before = evaluator_of(ZeroNetwork.load(SHIPPED_POLICY_VALUE))(games).score

    def tuned(name, *changes):
        run(root, policy_value, name, start, *changes, start=SHIPPED_POLICY_VALUE)
        curves = pd.read_csv(root / name / "curves.csv")
        assert curves["train_policy_loss"].iloc[-1] < curves["train_policy_loss"].iloc[0] - 0.1
        assert describe(root / name).is_distilled
        return abs(evaluator_of(ZeroNetwork.load(root / name))(games).score - before).mean()

    assert tuned("kept") < 0.7 * tuned("relearnt", "policy_value.keeps_judgement=false")
    assert not describe(root / "model").is_distilled


def test_lambda_returns_leave_a_kept_judgement_as_its_target(trained, tmp_path):
    archives = [OwnershipDataset(GameStore(trained[0] / "ownership/9x9"), tmp_path, "train")]
    settings = PolicyValueSettings(batch_size=32, td={"length": 4})
    network = ZeroNetwork.load(SHIPPED_POLICY_VALUE)
    module = PolicyValueModule(network, archives, [], {}, settings, Resources(), 0, True)
    batch = {name: torch.from_numpy(a) for name, a in module.batches()[0].items()}
    with torch.no_grad():
        training, held_out = (module.train(mode).training_step(batch) for mode in (True, False))
    assert training["score_error"] < 0.1
    assert training["ownership_loss"] == held_out["ownership_loss"]


def test_its_stages_are_in_the_graph_only_when_asked_for():
    def names(*changes):
        return [stage.name for stage in stage_table(load_recipe("quick", changes))][6:-2]

    enabled, games = "policy_value.enabled=true", "policy_value_games.games=10"
    assert (names(), names(enabled)) == ([], ["ownership", "policy-value"])
    assert "policy-value-games" in names(enabled, games, "policy_value.start=shipped")
    with pytest.raises(KeimaError, match=r"played by policy_value\.start"):
        names(enabled, games)


def test_alphago_plays_it_with_any_handicap_and_says_nothing(trained, capsys):
    bot = parse_player(f"alphago,from={trained[0] / 'model'},sims=20").bot()
    state = MatchState(13, 0.5, "japanese").with_handicap([42, 126])
    best = bot.analyse(state, WHITE)[0]
    assert (bot.size, capsys.readouterr().err) == (None, "")
    assert state.after(WHITE, best.action).to_move == BLACK
    assert best.score != 0
    with pytest.raises(KeimaError, match="predicts the score"):
        parse_player("alphago,from=shipped,uses=rvp,score_weight=1")


def test_evaluate_reports_all_four_outputs(trained):
    root, _, metrics = trained
    options = ("--split=test", "--positions=500", "--json")
    figures = json.loads(call("evaluate", root / "model", root / "ingest", *options).stdout)
    assert figures["top1"] == metrics["test"]["top1"]
    for name in ("winner", "score_error", "ownership"):
        assert figures[name] == pytest.approx(metrics["test"][name], rel=0.15)


def test_labelling_resumes_after_its_last_part(trained, tmp_path):
    root, labels, _ = trained
    (part,) = (root / "work/ownership").glob("9x9-*.parquet")
    written, folders = part.stat().st_mtime_ns, {"ingest": root / "ingest"}
    job = Job(load_recipe("smoke", SMALL), folders, {}, part.parent, tmp_path)
    assert ownership.run(job)["9x9"] == labels["9x9"]
    assert part.stat().st_mtime_ns == written


@pytest.mark.parametrize("is_in_graph", [True, False])
def test_a_workspace_plays_it_unless_it_is_left_over(trained, tmp_path, is_in_graph):
    model = shutil.copytree(trained[0] / "model", tmp_path / "out/policy-value")
    (tmp_path / "dvc.yaml").write_text(f"stages: {{{'policy-' * is_in_graph}value: {{}}}}")
    for folder in (tmp_path, tmp_path / "out"):
        assert find_part(folder, ["policy-value"]) == (model if is_in_graph else None)


@pytest.mark.slow
def test_dvc_fine_tunes_the_pretrained_one_and_rates_it(tmp_path):
    changes = (
        "policy_value={enabled: true, start: shipped, depth: 6, width: 48, steps: 10}",
        "policy_value={batch_size: 16, validation_positions: 100, test_positions: 200}",
        "policy_value_games.games=8",
        "tournament.players=[policy-value,p]",
    )
    commands.run("keima", "run", tmp_path, "--recipe=smoke", *(f"--set={c}" for c in changes))
    assert describe(tmp_path / "out/policy-value").start
    rated = json.loads((tmp_path / "out/tournament/metrics.json").read_text())
    assert set(rated["elo"]) >= {"policy-value", "p"}
    assert (
        parse_player(f"alphago,from={tmp_path}", size=13).model.folder
        == tmp_path / "out/policy-value"
    )
