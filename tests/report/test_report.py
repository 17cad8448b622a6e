import json
from dataclasses import replace

import pandas as pd
import pytest
from support import tracking
from support.browser import browser
from support.commands import call, run
from support.games import starter_records

from keima.arena.ratings import Estimate, win_rate
from keima.arena.standings import Standings, tabulate
from keima.base.files import path_digest, read_json, write_json
from keima.base.provenance import StageTime
from keima.data.ingest import ingest
from keima.data.report import read_report
from keima.data.settings import IngestSettings
from keima.go.record import Record
from keima.go.sgf import write_sgf
from keima.pipeline.workspace.runner import find_inputs
from keima.pipeline.workspace.scaffold import read_recipe
from keima.stages import alphago_report
from keima.stages.job import Job
from keima.stages.report.gains import stage_gains
from keima.stages.report.health import add_band, pace
from keima.stages.report.plots import interval_plot
from keima.stages.report.results import Column, Results
from keima.stages.table import find_stage

RL_CURVE = """
const line = document.querySelector("#even"), axes = line.parentNode;
const first = axes.querySelector(":scope > g[id^=line2d] use");
return [line.getBBox().y, first.y.baseVal.value];
"""
"""The heights of the line at 50% and of the first point of RL's win rate."""


def test_the_report_stands_alone_and_shows_the_runs_figures(smoke, program):
    standings = Standings.load(smoke / "out/tournament")
    with browser(program) as page:
        page.get((smoke / "out/report/index.html").as_uri())
        assert page.execute_script("return performance.getEntriesByType('resource')") == []
        assert page.find_elements("css selector", "script, link, img") == []
        rows = [row.text.split() for row in page.find_elements("css selector", ".ratings tr")[1:]]
        text = page.find_element("tag name", "body").text
        figures = page.find_elements("css selector", "figure svg")
        assert len(figures) >= 10
        even, start = page.execute_script(RL_CURVE)
        assert start == pytest.approx(even, abs=0.5)
        assert all(figure.size["height"] > 100 for figure in figures)
    for cells, row in zip(rows, standings.rows, strict=True):
        assert cells[0] == row.player
        assert f"{row.elo:,.0f}" in cells
    assert f"{read_json(smoke / 'out/report/metrics.json')['sl_top1']:.1%}" in text
    parts = ("What each stage added", "Entropy", "Gradient norm", "Pace", "Time and origin")
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert f"Trained on {read_report(smoke / 'out/ingest')['games']['train']:,} games" in text
    assert "ran elsewhere" not in text
    assert path_digest(smoke / "data") in text
    assert run("git", "rev-parse", "HEAD", cwd=smoke).stdout.strip() in text


def test_a_stage_is_said_to_add_only_what_the_games_show():
    scores = {("rvp", "rp"): (11, 9), ("rp", "r"): (20, 0), ("rvp", "p"): (2, 18)}
    records = [
        Record(9, 7.5, (), black=black, white=white, result=result)
        for (black, white), (won, lost) in scores.items()
        for result in ["B+R"] * won + ["W+R"] * lost
    ]
    standings = tabulate(records, dict.fromkeys(("rvp", "rp", "r", "p"), ""))
    gains = stage_gains(standings, {"win_rate": 0.6, "low": 0.55, "high": 0.65, "games": 400})
    assert gains["Rollout policy"] == "Not measured: tournament.players lacks uct."
    assert "Elo stronger than" in gains["SL policy"]
    assert "is stronger than the SL policy's: it scores 60% of 400" in gains["RL policy"]
    assert "cannot be told apart" in gains["Value network"]
    assert "Elo weaker than" in gains["Search"]


def test_bands_and_pace():
    table = pd.DataFrame({"share": [0.5, 0.75]}, [10, 30])
    add_band(table, "share", 20)
    assert table["share_low"].tolist() == [win_rate(10, 20).low, win_rate(15, 20).low]
    assert pace(StageTime(at_step={10: 5, 30: 9})).to_dict() == {10: 0.5, 30: 0.2}


def test_the_name_of_an_arm_stays_text(tmp_path):
    name, columns = "=1+<b>$x^$", {"arm": Column("Arm"), "elo": Column("Elo", ".0f")}
    plots = {"": interval_plot({name: Estimate(1, 0, 2)}, "")}
    Results(name, columns, [{"arm": name, "elo": Estimate(1, 0, 2)}], [name], "", plots).save(
        tmp_path
    )
    assert "<b>" not in (tmp_path / "index.html").read_text()
    assert (tmp_path / "results.csv").read_text().split() == [
        "arm,elo,elo_low,elo_high",
        f"'{name},1,0,2",
    ]


def test_a_users_text_stays_text(smoke, tmp_path):
    recipe = read_recipe(smoke).model_copy(update={"name": "</pre><script>alert(1)</script>"})
    inputs = find_inputs(smoke, find_stage(recipe, "report"))
    alphago_report.run(Job(recipe, inputs, {}, tmp_path, tmp_path))
    page = (tmp_path / "index.html").read_text()
    assert "<script>" not in page
    assert page.count("&lt;script&gt;alert(1)") == 3


def test_the_data_report_is_in_the_page_and_in_mlflow(smoke):
    counts = read_json(smoke / "out/ingest/metrics.json")["games"]
    page = (smoke / "out/report/index.html").read_text()
    assert f"{counts['train']:,} games are for training" in page
    run = tracking.runs(output=path_digest(smoke / "out/ingest"))[0]
    files = {file.path for file in tracking.client().list_artifacts(run.info.run_id)}
    assert files >= {"data_report.json", "accounts.csv", "archives.csv", "test_set.json"}
    assert {"accounts", "overlap.test.same_opening"} <= run.data.metrics.keys()


def test_the_page_gives_top1_with_and_without_a_frequent_account(smoke, tmp_path):
    records = [
        replace(record, black=f"b{n}", white="<bot>" if n % 2 else f"w{n}")
        for n, record in enumerate(starter_records()[:80])
    ]
    (archive := tmp_path / "games.sgf").write_text("".join(map(write_sgf, records)))
    (games := tmp_path / "ingest").mkdir()
    write_json(games / "metrics.json", ingest([archive], games, IngestSettings(test_share=0.45)))
    recipe = read_recipe(smoke)
    inputs = find_inputs(smoke, find_stage(recipe, "report")) | {"ingest": games}
    alphago_report.run(Job(recipe, inputs, {}, tmp_path / "work", tmp_path))
    text = " ".join((tmp_path / "index.html").read_text().split())
    options = ("--split=test", "--filter=exclude_accounts=[<bot>]", "--json")
    rest = json.loads(call("evaluate", smoke / "out/sl-policy", games, *options).stdout)
    assert "each of these accounts: &lt;bot&gt;." in text
    figures = "{top1:.1%} ({top1_low:.1%} to {top1_high:.1%})".format(**rest)
    assert f"On the other games, the SL policy's top-1 is {figures}." in text
