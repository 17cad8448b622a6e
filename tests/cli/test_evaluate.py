"""The filters and breakdowns of `keima evaluate`, and its count of a model's training games."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from support import tracking
from support.commands import call
from support.games import make_positions, make_store, starter_records

from keima.base.files import path_digest, read_json, write_json
from keima.data.positions import PositionDataset
from keima.go import WHITE
from keima.go.record import Record
from keima.models.model import Model
from keima.models.resolve import shipped_models
from keima.networks.breakdown import MeasuredPositions
from keima.stages.report.accounts import accuracy_by_frequent_accounts

POLICY = shipped_models(9) / "rollout-policy"


def evaluate(*arguments):
    return json.loads(call("evaluate", *arguments, "--json").stdout)


@pytest.fixture
def store(tmp_path):
    """Six even games, and a handicap game in which White makes two moves and Black one."""
    names = ["bot1", "bot2", "ann", "ann", "ann", "[b]\x1b"]
    records = [
        replace(record, black=name, white="bob", black_rank="2k", white_rank="3d")
        for record, name in zip(starter_records(), names, strict=False)
    ]
    handicap = Record(9, 0.5, (40, 41, 42), (20, 60), first=WHITE, black="weak", white="strong")
    return make_store(tmp_path / "games", [*records, handicap])


def test_each_breakdown_adds_up_to_the_whole(store):
    names = ("account", "rank", "handicap", "move")
    figures = evaluate(POLICY, store.folder, *(f"--by={name}" for name in names))
    for name in names:
        rows = figures[f"by_{name}"]
        assert sum(row["positions"] for row in rows) == figures["positions"]
        for metric in ("top1", "tree_top1", "cross_entropy"):
            total = sum(row[metric] * row["positions"] for row in rows)
            assert total == pytest.approx(figures[metric] * figures["positions"])
    sizes = {n: {r[n]: (r["games"], r["positions"]) for r in figures[f"by_{n}"]} for n in names}
    assert (sizes["account"]["strong"], sizes["account"]["weak"]) == ((1, 2), (1, 1))
    assert next(iter(sizes["account"])) == "bob"
    assert list(sizes["rank"]) == ["2k", "3d", "(not stated)"]
    assert (sizes["handicap"]["2"], sizes["move"]["1 to 20"]) == ((1, 3), (7, 123))
    even = evaluate(POLICY, store.folder, "--filter=most_handicap=0")
    assert {"handicap": "0", **even} == figures["by_handicap"][0]
    assert "[b]\\x1b" in call("evaluate", POLICY, store.folder, "--by=account").stdout


def test_a_value_networks_breakdown_has_only_the_games_that_it_is_measured_on(tmp_path):
    records = [replace(r, black=str(n), white=str(n)) for n, r in enumerate(starter_records()[:3])]
    store = make_store(tmp_path / "games", [replace(records[0], komi=0.5), *records[1:]])
    figures = evaluate(shipped_models(9) / "value", store.folder, "--by=account", "--positions=40")
    assert {row["account"] for row in figures["by_account"]} == {"1", "2"}
    assert "mse_low" not in figures  # two games give no interval


def test_filters_choose_the_games(store, tmp_path):
    records = [game.record for game in store]
    others = make_store(tmp_path / "others", [records[n] for n in (2, 3, 6)])
    filters = ("--filter=exclude_accounts=[bot*]", "--filter=most_games_per_account=2")
    assert evaluate(POLICY, store.folder, *filters) == evaluate(POLICY, others.folder)
    refused = call("evaluate", POLICY, store.folder, "--filter=least_rank=9p", status=2)
    assert "No game passes the filters" in refused.stderr


def test_records_are_found_in_any_part_of_a_store(tmp_path, monkeypatch):
    monkeypatch.setattr("keima.data.store._GAMES_PER_PART", 3)
    records = [replace(r, komi=0.5) if n == 1 else r for n, r in enumerate(starter_records()[:11])]
    even = PositionDataset(make_store(tmp_path / "games", records), tmp_path, "train", 7.5)
    assert list(even.records(np.array([0, 1, 2, 9]))) == [records[n] for n in (0, 2, 3, 10)]


def test_games_of_equal_length_give_students_interval_of_their_means(tmp_path):
    records = [replace(record, actions=record.actions[:10]) for record in starter_records()[:20]]
    hits = np.random.default_rng(0).random((20, 10)) < np.linspace(0.1, 0.9, 20)[:, None]
    measured = MeasuredPositions(make_positions(tmp_path, records), None)
    figures = measured.summarise({"": {"top1": hits.ravel().astype(float)}})
    expected = stats.ttest_1samp(hits.mean(axis=1), 0).confidence_interval()
    assert (figures["top1_low"], figures["top1_high"]) == pytest.approx(tuple(expected))


def test_the_report_measures_with_and_without_frequent_accounts(tmp_path):
    names = ["bot"] * 10 + ["ann"] * 2
    records = [
        replace(r, black="", white=n) for r, n in zip(starter_records(), names, strict=False)
    ]
    counts = {"(not stated)": 12, "bot": 10, "ann": 2}
    rows = [{"category": name, "test": games} for name, games in counts.items()]
    report = {"games": {"test": 12}, "tables": {"account": {"rows": rows}}}
    policy = Model(POLICY).evaluator
    found = accuracy_by_frequent_accounts(policy, make_positions(tmp_path, records), report)
    rest = evaluate(POLICY, tmp_path / "games", "--filter=exclude_accounts=[bot]")
    assert (found["accounts"], found["with"]["games"]) == (["bot"], 10)
    assert found["without"]["top1"] == rest["top1"]
    alone = make_positions(tmp_path / "alone", records[:10])
    assert accuracy_by_frequent_accounts(policy, alone, report) is None


def count(model, games, split):
    figures = evaluate(model, games, f"--split={split}", "--positions=20")
    return figures.get("training_games"), figures["games"]


@pytest.mark.parametrize("stage", ["sl-policy", "rl-policy", "value"])
def test_training_games_are_counted_in_a_workspace_and_in_mlflow(smoke, stage):
    folder, games = smoke / "out" / stage, smoke / "out/ingest"
    run = tracking.runs(output=path_digest(folder))[0]
    for model in (folder, f"runs:/{run.info.run_id}"):
        assert count(model, games, "train") == (20, 20)
        assert count(model, games, "test")[0] == 0


def test_a_workspace_needs_neither_mlflow_nor_a_list_of_games(workspace, own_store):
    out = workspace / "out"
    assert count(out / "rl-policy", out / "ingest", "train") == (20, 20)
    assert count(out / "value", out / "value-games", "train") == (20, 20)
    assert count(out / "value", out / "value-games", "test")[0] == 0

    (out / "ingest/training_games.csv").unlink()
    assert count(out / "sl-policy", out / "ingest", "train")[0] is None  # it learnt other data
    file = out / "sl-policy/model.json"
    write_json(file, read_json(file) | {"data": path_digest(out / "ingest"), "start": "0a"})
    said = call("evaluate", out / "sl-policy", out / "ingest", "--split=train", "--positions=9")
    assert "has 9 of these 9 games" in said.stderr
    assert "started from" in said.stderr


def test_a_copied_model_is_looked_up_and_a_broken_store_only_warns(smoke, tmp_path, monkeypatch):
    model, games = shutil.copytree(smoke / "out/sl-policy", tmp_path / "copy"), smoke / "out/ingest"
    assert count(model, games, "train") == (20, 20)
    assert "It is not known" in call("evaluate", POLICY, games, "--positions=9").stderr
    (tmp_path / "broken.db").write_text("no database")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'broken.db'}")
    assert "could not be looked up" in call("evaluate", model, games, "--positions=9").stderr
