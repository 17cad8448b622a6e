import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
API = (ROOT / "docs/api.md").read_text()


def test_the_api_example_runs(smoke, monkeypatch, capsys):
    monkeypatch.chdir(smoke)
    exec(re.search(r"```python\n(.*?)```", API, re.DOTALL)[1], {})
    assert re.search(r"White plays [A-J]\d", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("module", "names"), re.findall(r"^\| `(keima\S*)` \| (.+?) \|", API, re.M)
)
def test_every_public_name_exists(module, names):
    assert set(re.findall(r"`(\w+)`", names)) <= set(dir(importlib.import_module(module)))


def test_links_lead_to_files():
    pages = [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    links = [(p, link) for p in pages for link in re.findall(r"\]\(([^):#]+)[)#]", p.read_text())]
    assert links
    assert [link for page, link in links if not (page.parent / link).exists()] == []
