"""The docs' examples run, their commands and recipes are valid, and their links lead somewhere."""

import importlib
import os
import re
import shlex
from pathlib import Path
from string import Template
from unittest.mock import patch

import pytest
import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.cluster import app as pipelines_app
from keima.frontends.cli.main import app as keima_app
from keima.games import GAMES
from keima.pipeline.experiments.grid import parse_grid, plan_runs
from keima.players.parsing import parse_player
from keima.stages.recipe import DEFAULT_RECIPE, load_recipe, resolve_recipe

ROOT = Path(__file__).parents[1]
API = (ROOT / "docs/api.md").read_text()
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAMS = {
    "keima": typer.main.get_command(keima_app),
    "keima cluster": typer.main.get_command(pipelines_app),
    "python -m pipelines": typer.main.get_command(pipelines_app),
}
PLAYER_PARAMETERS = ("player", "players", "first", "second", "against", "scorer")
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
PLACEHOLDER = re.compile(r"…|\b[A-Z]+\b")


def test_the_api_example_runs(smoke, monkeypatch, capsys):
    monkeypatch.chdir(smoke)
    exec(re.search(r"```python\n(import numpy.*?)```", API, re.DOTALL)[1], {})
    assert re.search(r"White plays [A-J]\d", capsys.readouterr().out)


def test_the_example_of_load_model_runs(capsys):
    exec(re.search(r"```python\n(.*?)```", (ROOT / "docs/models.md").read_text(), re.DOTALL)[1], {})
    assert re.match(r"[A-N]\d+ -?0\.\d+ ", capsys.readouterr().out)


def test_every_name_in_the_table_exists():
    section = API.partition("## The stable names")[2].partition("\n## ")[0]
    _header, _rule, *rows = (line for line in section.splitlines() if line.startswith("|"))
    assert rows
    for row in rows:
        (module,), names = (re.findall(r"`(.+?)`", cell) for cell in row.split("|")[1:3])
        assert names, row
        imported = importlib.import_module(module)
        assert [name for name in names if not hasattr(imported, name)] == [], module


class PageChecker:
    """Validates a page's commands and recipes in the order of reading, without running them.

    Like a reader who follows the page, it saves the recipe files that the page shows in the current
    folder, and remembers shell variables and the recipe of each workspace.
    """

    def __init__(self, text):
        self.text, self.variables, self.workspaces, self.checked = text, {}, {}, []

    def check(self):
        """Return the commands and recipe files that were checked. Raise at the first fault."""
        # The pieces are some prose, a block's language, that block's text, more prose, and so on.
        pieces = [*BLOCK.split(self.text), "", ""]
        for prose, language, block in zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True):
            for span in re.findall(r"`([^`]+)`", prose):
                self.check_span(" ".join(span.split()))
            if language == "sh":
                for words in shell_commands(block):
                    self.check_words(words)
            elif language == "yaml":
                name = ["recipe.yaml", *re.findall(r"`(\w+\.yaml)`", prose)][-1]
                Path(name).write_text(block)
                self.checked.append(name)
                load_recipe(name)
        return self.checked

    def check_span(self, span):
        """Check inline code. Unless it is a whole command, only its command and flags can be."""
        if span.startswith(("--set ", "--vary ")) and not PLACEHOLDER.search(span):
            self.check_words(["keima", "sweep", "inline", *shlex.split(span)])
        for program, group in PROGRAMS.items():
            longest = max((p for p in PROGRAMS if span.startswith(f"{p} ")), key=len, default="")
            if program != longest:
                continue
            name, *arguments = span.removeprefix(program).split()
            flags = [word for word in arguments if word.startswith("--")]
            if flags != arguments and not PLACEHOLDER.search(span):
                self.check_words(shlex.split(span))
            elif name not in ("--help", "--version"):
                assert name in group.commands, f"{program} has no command {name}"
                known = {flag for each in group.commands[name].params for flag in each.opts}
                assert set(flags) <= {*known, "--help"}, f"{span} has an unknown flag"

    def check_words(self, words):
        words = [Template(word).safe_substitute(self.variables) for word in words]
        if assignment := re.fullmatch(r"([A-Z_]+)=(.*)", words[0]):
            self.variables[assignment[1]] = assignment[2]
        if words[:3] == ["dvc", "exp", "run"]:
            self.checked.append(shlex.join(words))
            changes = [words[at + 1] for at, word in enumerate(words) if word == "-S"]
            self.check_settings("run", {"folder": ".", "overrides": changes})
        elif words[:3] == ["python", "-m", "pipelines"]:
            self.check_command("python -m pipelines", *words[3:])
        elif words[:2] == ["keima", "cluster"]:
            self.check_command("keima cluster", *words[2:])
        elif "keima" in words:  # it may follow a variable, or `kubectl exec`
            self.check_command(*words[words.index("keima") :])

    def check_command(self, program, name, *arguments):
        self.checked.append(f"{program} {name} {shlex.join(arguments)}")
        assert name in PROGRAMS[program].commands, f"{program} has no command {name}"
        given = PROGRAMS[program].commands[name].make_context(name, list(arguments)).params
        for parameter in PLAYER_PARAMETERS:
            texts = given.get(parameter) or []
            for text in [texts] if isinstance(texts, str) else texts:
                # A pretrained model takes the place of one that the reader would have trained.
                parse_player(re.sub(r"from=(?!shipped)[^,]+", "from=shipped", text))
        if "recipe" in given:
            self.check_settings(name, given)
        if filters := given.get("filters"):
            resolve_recipe({}, [f"ingest.filters.{each}" for each in filters])

    def check_settings(self, name, given):
        folder = str(given.get("folder"))
        if source := given.get("recipe"):
            recipe = load_recipe(ROOT / source if (ROOT / source).is_file() else source)
        elif name == "experiment" and given["name"] == "architectures":
            recipe = load_recipe("zero-quick")
        else:
            recipe = self.workspaces.get(folder) or load_recipe(DEFAULT_RECIPE)
        recipe = resolve_recipe(recipe.model_dump(mode="json"), given.get("overrides") or ())
        if "vary" in given:
            plan_runs(recipe, parse_grid(given["vary"] or ()), seeds=1)
        if name in ("run", "init", "sweep", "experiment"):
            self.workspaces[folder] = recipe


def shell_commands(script):
    """Yield the words of each simple command in a shell script."""
    for line in script.replace("\\\n", " ").splitlines():
        lexer = shlex.shlex(line, posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        words = []
        for word in [*lexer, ";"]:
            if word.strip(lexer.punctuation_chars):
                words.append(word)
            elif words:
                yield words
                words = []


@pytest.fixture
def readers_machine(tmp_path, monkeypatch):
    """An empty folder, with the docs' plug-ins importable and the external engines on the path.

    The engines are empty files, since parsing a player only looks for its program.
    """
    for engine in ("gnugo", "stockfish", "fairy-stockfish"):
        (tmp_path / engine).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("KEIMA_PLUGINS", "")  # a recipe adds its plug-ins to this
    monkeypatch.syspath_prepend(ROOT / "examples")
    monkeypatch.syspath_prepend(ROOT / "tests/support")
    monkeypatch.chdir(tmp_path)
    with patch.dict(GAMES):  # a recipe adds its own game to this
        GAMES.pop("tic-tac-toe", None)  # another test may have imported it under another path
        yield


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_and_recipes_are_valid(page, readers_machine):
    text = page.read_text()
    checker = PageChecker(text)
    try:
        checked = checker.check()
    except (KeimaError, typer.TyperException) as error:
        pytest.fail(f"{checker.checked[-1]}: {error}")
    shown = re.findall(r"^ *(?:keima |python -m pipelines |dvc exp run|```yaml)", text, re.M)
    assert len(checked) >= len(shown), "A command is in a block that is not marked as sh."


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("```sh\nkeima train\n```", "no command train"),
        ("Run `keima train`.", "no command train"),
        ("Run `keima sync --everything`.", "unknown flag"),
        ("```sh\ncd runs && keima run --recipes cpu\n```", "No such option"),
        ("```sh\npython -m pipelines local \\\n  --seed 3\n```", "No such option"),
        ("```sh\nkeima match alphago\n```", "(?i)missing"),
        ("```sh\nkeima play alphago gnugo\n```", "extra argument"),
        ("```sh\nA=b keima play alphago,from=runs/a,simulations=9\n```", "no key 'simulations'"),
        ("As `keima tournament uct zero,uses=r` shows.", "uses"),
        ("```sh\nkeima run --recipe fast\n```", "no recipe 'fast'"),
        ("Give `--set search.mix=1`.", "no setting 'search.mix'"),
        ("```sh\ndvc exp run -S rl_policy.pool_every=40\n```", "pool_every"),
        ("```sh\nkeima sweep a --vary search.mixing=0,7\n```", "cannot be 7"),
        (
            "```sh\nkeima run a --recipe zero-5x5\nkeima run a --set value.steps=9\n```",
            "does not read value",
        ),
        ("```sh\nkeima ingest a --out b --filter rank=6d\n```", "no setting"),
        ("  ```yaml\n  tournament: {player_settings: {other: {}}}\n  ```", "no plug-in 'other'"),
    ],
)
def test_the_checker_finds_a_fault(text, fault, readers_machine):
    with pytest.raises((AssertionError, KeimaError, typer.TyperException), match=fault):
        PageChecker(text).check()


def anchors(page):
    """Return the anchors that GitHub gives a page's headings."""
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    broken = []
    for link in re.findall(r"\]\(([^):]+)\)", BLOCK.sub("", page.read_text())):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


def test_links_lead_to_files_and_headings():
    pages = [*PAGES, ROOT / "CHANGELOG.md", *ROOT.glob("src/keima/pretrained/*/README.md")]
    assert [(page.name, link) for page in pages for link in broken_links(page)] == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "a.md"
    links = ["#9x9-make-run", "a.md#9x9-make-run", "https://b.org#c", "b.md", "#comment", "a.md#b"]
    text = "## 9x9: `make run`\n```sh\n# comment\n```\n"
    page.write_text(text + " ".join(f"[text]({link})" for link in links))
    assert broken_links(page) == ["b.md", "#comment", "a.md#b"]
