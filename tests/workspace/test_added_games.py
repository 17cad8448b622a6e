import shutil

import pytest
from support.commands import call

from keima.base.files import path_digest
from keima.data.ingest import ingest
from keima.data.store import GameStore
from keima.go.sgf import write_sgf
from keima.pipeline.workspace.scaffold import read_recipe


@pytest.fixture(scope="module")
def months(smoke, tmp_path_factory):
    """Two SGF collections. The second repeats all the games of the first, and has as many more."""
    folder = tmp_path_factory.mktemp("months")
    games = [write_sgf(game.record) for game in GameStore(smoke / "out/ingest/games")]
    for name, count in (("2019-01.sgf", 200), ("2019-02.sgf", 400)):
        (folder / name).write_text("".join(games[:count]))
    return sorted(folder.iterdir())


def ingested(root, out):
    out.mkdir()
    counts = ingest([root / "data"], out, read_recipe(root).ingest)
    return counts["games_kept"], [g.record for g in GameStore(out / "games") if g.split == "test"]


@pytest.mark.parametrize("split", ["test_share=0.1", "test_archives=['2019*']"])
def test_added_games_leave_the_test_split_as_it_was(months, tmp_path, split):
    root = tmp_path / "workspace"
    call("init", root, "--recipe=smoke", "--games", months[0], f"--set=ingest.{split}")
    count, test = ingested(root, tmp_path / "before")
    pin = (root / "data.dvc").read_text()
    call("init", root, "--add-games", months[0].parent)
    assert [file.name for file in root.glob("data/added-games/1/*")] == ["2019-02.sgf"]
    assert (root / "data.dvc").read_text() != pin
    assert ingested(root, tmp_path / "after") == (2 * count, test)


def test_a_known_or_damaged_archive_changes_nothing(months, tmp_path):
    root = tmp_path / "workspace"
    call("init", root, "--recipe=smoke", "--games", months[0])
    before = path_digest(root / "data")
    call("init", root, "--add-games", shutil.copy(months[0], tmp_path / "renamed.sgf"))
    (tmp_path / "cut.zip").write_bytes(b"PK\3\4 and no more")
    options = ("--add-games", months[1], "--add-games", tmp_path / "cut.zip")
    assert "cut.zip" in call("init", root, *options, status=2).stderr
    assert path_digest(root / "data") == before
