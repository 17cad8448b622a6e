"""Learning from a teacher: the labels stage, and the policy-value stage on its labels."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import commands, engines
from support.games import starter_records

from keima import KeimaError
from keima.base.files import path_digest
from keima.data.labels import LabelDataset
from keima.data.store import GameStore
from keima.go.sgf import write_sgf
from keima.models.loading import Placement, load_evaluator
from keima.models.resolve import SHIPPED_POLICY_VALUE, shipped_models
from keima.networks.model_files import describe
from keima.networks.settings import ZeroArchitecture
from keima.networks.zero import ZeroNetwork
from keima.players.parsing import parse_player
from keima.stages import ingest, labels, policy_value
from keima.stages.job import Job
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table

ONE_KOMI_ZERO = Path(__file__).parents[1] / "formats/stored/release-8f7ff7f/zero-9x9"
SMALL = [
    "labels={positions: 96, positions_per_block: 32, student_simulations: 6}",
    "policy_value={depth: 2, width: 16, steps: 150, batch_size: 32, evaluate_every: 150}",
    "policy_value={learning_rate: 0.01, warmup_steps: 5, test_positions: 300}",
    "resources={cores: 1, devices: 1}",
]


def make_job(root, *changes, **inputs):
    """A job that works in `root`, with the pretrained network as its student and teacher."""
    for name in ("work", "out"):
        (root / name).mkdir(parents=True, exist_ok=True)
    folders = {"student": SHIPPED_POLICY_VALUE, "teacher": SHIPPED_POLICY_VALUE} | inputs
    recipe, digests = load_recipe("distil", [*SMALL, *changes]), dict.fromkeys(folders, "digest")
    return Job(recipe, folders, digests, root / "work", root / "out")


@pytest.fixture(scope="module")
def games(tmp_path_factory):
    root = tmp_path_factory.mktemp("ingest")
    (root / "data").mkdir()
    (root / "data/games.sgf").write_text("".join(map(write_sgf, starter_records())))
    ingest.run(job := make_job(root, data=root / "data"))
    return job.out


@pytest.fixture(scope="module")
def labelled(games, tmp_path_factory):
    changes = "labels={positions: 2000, positions_per_block: 500, validation_share: 0.1}"
    boards = "labels={other_sizes: [7], other_sizes_share: 0.25}"
    job = make_job(tmp_path_factory.mktemp("labels"), changes, boards, ingest=games)
    return job.out, labels.run(job)


def sample_of(out, board="9x9", most=200):
    positions = LabelDataset(GameStore(out / board), out.parent / f"cache-{board}", "train")
    return positions.take(positions.spread(most))


def test_positions_come_from_every_source_in_their_shares(labelled):
    out, counts = labelled
    expected = {"validation": 150, "archives": 663, "own_games": 285, "leaves": 201}
    assert counts["9x9"] == pytest.approx(expected | {"siblings": 201}, rel=0.1)
    assert counts["7x7"] == pytest.approx({"own_games": 350, "leaves": 75, "siblings": 75}, rel=0.1)
    records = [game.record for game in GameStore(out / "9x9")]
    assert any(record.black_setup and not record.white_setup for record in records)
    assert np.mean([bool(record.white_setup) for record in records]) == pytest.approx(
        0.08, abs=0.03
    )
    assert len({record.komi for record in records}) > 10


def test_held_out_positions_are_from_games_that_are_not_trained_on(games, labelled):
    archive = {"train": set(), "validation": set(), "test": set()}
    for game in GameStore(games / "games"):
        actions = game.record.actions
        archive[game.split] |= {actions[:turn] for turn in range(len(actions))}
    splits = {"archives": "train", "validation": "validation"}
    for game in GameStore(labelled[0] / "9x9"):
        assert game.split == splits.get(game.source, "train")
        has_setup = game.record.black_setup or game.record.white_setup
        if game.source == "validation" or (game.source == "archives" and not has_setup):
            assert game.record.actions[:-1] in archive[game.split]


@pytest.mark.parametrize("board", ["9x9", "7x7"])
def test_a_sample_holds_the_teachers_outputs_for_the_side_to_move(labelled, board):
    sample = sample_of(labelled[0], board)
    output = load_evaluator(SHIPPED_POLICY_VALUE, Placement("cpu"), fill_eyes=False)(sample.games)
    odds = np.exp(output.policy - np.logaddexp.reduce(output.policy, 1, keepdims=True))
    assert sample.targets == pytest.approx(odds, abs=0.03)
    assert sample.moves.tolist() == odds.argmax(1).tolist()
    assert sample.owners == pytest.approx(output.ownership, abs=0.006)
    assert sample.outcomes == pytest.approx(output.value, abs=1e-3)
    assert sample.scores == pytest.approx(output.score, abs=0.01)
    assert sample.owners.sum(1) - sample.komis == pytest.approx(output.score, abs=0.3)


def test_a_fair_komi_makes_a_position_nearly_even(games, tmp_path):
    def mean_lead(share):
        job = make_job(tmp_path / str(share), f"labels.fair_komi_share={share}", ingest=games)
        labels.run(job)
        return np.median(abs(sample_of(job.out).scores))

    assert mean_lead(1) < 0.6 * mean_lead(0)


def test_a_share_of_the_positions_is_set_up_a_few_moves_earlier(games, tmp_path):
    def positions(share):
        job = make_job(tmp_path / str(share), f"labels.setup_share={share}", ingest=games)
        labels.run(job)
        return sample_of(job.out).games

    played, set_up = positions(0), positions(1)
    for before, after in zip(played, set_up, strict=True):
        assert (before.stones() == after.stones()).all()
        assert (before.to_move, before.komi) == (after.to_move, after.komi)
        assert before.actions[before.turn - after.turn :] == after.actions
    assert {game.turn for game in set_up} == set(range(7))
    assert max(game.turn for game in played) > 30


def test_a_student_learns_the_teachers_moves_and_leads(games, labelled, tmp_path):
    job = make_job(tmp_path, ingest=games, labels=labelled[0])
    metrics, sample = policy_value.run(job), sample_of(labelled[0], most=None)
    assert metrics["teacher"]["agreement"] > 0.15
    assert metrics["test"]["top1"] > 0.15
    assert describe(job.out).is_distilled
    errors = load_evaluator(job.out, Placement("cpu"))(sample.games).score - sample.scores
    untrained = sample.scores + sample.komis  # an untrained network's lead is 0
    assert abs(errors).mean() < 0.8 * abs(untrained).mean()


def test_the_curves_show_a_block_that_has_died(games, labelled, tmp_path):
    network = ZeroNetwork.new(ZeroArchitecture.for_any_board(2, 16), 9, 7.5, seed=0)
    network.trunk[3].first[0].bias.data.fill_(-1000)
    network.save(tmp_path / "start")
    inputs = {"ingest": games, "labels": labelled[0], "start": tmp_path / "start"}
    policy_value.run(job := make_job(tmp_path, "policy_value.steps=1", **inputs))
    assert 0.5 <= pd.read_csv(job.out / "curves.csv")["dead_units"].iloc[-1] < 0.7


def test_shards_give_the_labels_of_one_process(games, tmp_path):
    whole, sharded = (make_job(tmp_path / name, ingest=games) for name in ("whole", "sharded"))
    labels.run(whole)
    assert labels.run(replace(sharded, shard=(1, 2))) is None
    (part,) = sharded.work.glob("*.parquet")
    written = part.stat().st_mtime_ns
    labels.run(sharded)
    assert part.stat().st_mtime_ns == written
    assert path_digest(sharded.out) == path_digest(whole.out)


def test_an_engine_that_dies_gets_one_line_and_finished_labels_are_kept(games, tmp_path):
    command = engines.bad_engine("crash", 80) + " {teacher}/network,sims=1"
    job = make_job(tmp_path, f"labels.engine={json.dumps(command)}", ingest=games)
    with pytest.raises(KeimaError, match=r"crashed .* 'The model file is damaged'"):
        labels.run(job)
    assert len(list(job.work.glob("*.parquet"))) == 2
    labels.run(job)  # a new process of that engine would not last for all three blocks
    sample = sample_of(job.out)
    assert sample.scores.tolist() == [game.komi for game in sample.games]


def test_gathering_finished_shards_starts_no_engine(games, tmp_path):
    """On a cluster, the task that gathers has no GPU and may lack the engine."""
    labels.run(make_job(tmp_path, ingest=games))
    shutil.rmtree(tmp_path / "out")
    counts = labels.run(make_job(tmp_path, "labels.engine=missing {teacher}", ingest=games))
    assert sum(counts["9x9"].values()) > 90


@pytest.mark.parametrize(
    ("teacher", "simulations"),
    [(SHIPPED_POLICY_VALUE, 8), (ONE_KOMI_ZERO, 0), (shipped_models(9), 0), (shipped_models(9), 8)],
)
def test_any_model_can_teach_with_or_without_search(games, tmp_path, teacher, simulations):
    changes = f"labels={{positions: 32, teacher_simulations: {simulations}}}"
    labels.run(job := make_job(tmp_path, changes, ingest=games, teacher=teacher))
    sample = sample_of(job.out)
    assert sample.targets.sum(1) == pytest.approx(1, abs=0.01)
    knows_one_komi = teacher != SHIPPED_POLICY_VALUE
    assert ({game.komi for game in sample.games} == {7.5}) == knows_one_komi
    visits = sample.targets * 8
    assert np.allclose(visits, visits.round(), atol=0.01) == bool(simulations)
    assert all(map(type(sample.games[0]).is_legal, sample.games, sample.moves.tolist()))
    assert np.corrcoef(sample.owners.sum(1) - sample.komis, sample.scores)[0, 1] > 0.5


def test_a_teacher_for_another_board_is_refused_before_any_work(games, tmp_path):
    job = make_job(tmp_path, "labels.other_sizes=[13]", ingest=games, teacher=shipped_models(9))
    with pytest.raises(KeimaError, match="knows only 9x9"):
        labels.run(job)
    assert not list(job.work.glob("*.parquet"))


def test_the_graph_has_only_the_stages_that_it_needs_and_tracks_the_teacher():
    stages = stage_table(load_recipe("distil", ["labels.teacher=/models/large"]))
    names = [stage.name for stage in stages]
    assert names == ["ingest", "labels", "policy-value", "tournament", "report"]
    assert (stages[1].shards, stages[1].inputs["teacher"]) == (True, "/models/large")


@pytest.mark.parametrize(
    ("recipe", "change", "message"),
    [
        ("distil", "labels.engine=katago -model b10.gz", "in the folder labels.teacher"),
        ("distil", "tournament.players=[policy-value,rvp]", "has no player rvp"),
        ("distil", "tournament.players=[policy-value,start]", "starts from no model"),
        ("distil", "policy_value.td.length=4", "td.length"),
        ("distil", "sl_policy.steps=4", "does not read sl_policy"),
        ("quick", "labels.positions=4", "does not read labels. Use a recipe such as distil"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(recipe, change, message):
    with pytest.raises(KeimaError, match=message):
        load_recipe(recipe, [change])


@pytest.mark.slow
@pytest.mark.ci
def test_dvc_runs_a_round_and_rates_it_against_the_last(tmp_path):
    teacher = shutil.copytree(SHIPPED_POLICY_VALUE, tmp_path / "teacher")
    changes = (
        *SMALL,
        f"labels.teacher={teacher}",
        "policy_value={start: shipped, steps: 4, learning_rate: 0.0001}",
        "tournament={players: [policy-value, start], openings: 1}",
        "search.simulations=2",
    )
    root = tmp_path / "round"
    done = commands.run("keima", "run", root, "--recipe=distil", *(f"--set={c}" for c in changes))
    assert "start" in done.stdout
    figures = json.loads((root / "out/report/metrics.json").read_text())
    assert figures["teacher_score_error"] < 3  # the student began as its teacher
    assert "Search leaves" in (root / "out/report/index.html").read_text()
    assert parse_player(f"alphago,from={root}", size=13).model.folder == root / "out/policy-value"
    assert parse_player(f"alphago,from={root}").settings == parse_player("alphago").settings
    assert describe(root / "out/policy-value").size == 9  # comparisons play on that board
    assert commands.stale_stages(root) == set()
    (teacher / "README.md").write_text("Another teacher.")
    assert commands.stale_stages(root) == {"labels"}
