import importlib
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
API = (ROOT / "docs/api.md").read_text()


def test_the_api_example_runs(smoke, monkeypatch, capsys):
    monkeypatch.chdir(smoke)
    exec(re.search(r"```python\n(.*?)```", API, re.DOTALL)[1], {})
    assert re.search(r"White plays [A-J]\d", capsys.readouterr().out)


def test_the_example_of_load_model_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.DOTALL)[1], {})
    assert re.match(r"[A-N]\d+ -?0\.\d+ ", capsys.readouterr().out)


def test_every_name_in_the_table_exists():
    _header, _rule, *rows = (line for line in API.splitlines() if line.startswith("|"))
    assert rows
    for row in rows:
        (module,), names = (re.findall(r"`(.+?)`", cell) for cell in row.split("|")[1:3])
        assert names, row
        assert set(names) - set(dir(importlib.import_module(module))) == set(), module


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(p, link) for p in pages for link in re.findall(r"\]\(([^):#]+)[)#]", p.read_text())]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
