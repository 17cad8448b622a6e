import pandas as pd
from support.browser import browser

from keima.arena.standings import Standings
from keima.base.files import read_json
from keima.report.page import CURVE_STAGES, render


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
        assert all(figure.size["height"] > 100 for figure in figures)
    for cells, row in zip(rows, standings.rows, strict=True):
        assert cells[0] == row.player
        assert f"{row.elo:,.0f}" in cells
    assert f"{read_json(smoke / 'out/report/metrics.json')['sl_top1']:.1%}" in text


def test_a_users_text_stays_text(smoke):
    out, markup = smoke / "out", "</pre><script>alert(1)</script>"
    page = render(
        name=markup,
        standings=Standings.load(out / "tournament"),
        metrics={file.parent.name: read_json(file) for file in out.glob("*/metrics.json")},
        curves={s: pd.read_csv(out / s / "curves.csv", index_col=0) for s in CURVE_STAGES},
        errors={},
        heat_maps=[],
        settings=markup,
    )
    assert "<script>" not in page
    assert page.count("&lt;script&gt;alert(1)") == 3
