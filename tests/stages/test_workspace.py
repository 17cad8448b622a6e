import pytest
from support.games import tar_bytes

from keima import KeimaError
from keima.base.files import path_digest
from keima.stages.workspace import prepare, read_recipe


def test_a_workspace_keeps_its_recipe_and_its_changed_settings(workspace):
    prepare(workspace, "smoke", overrides=["seed=5"])
    assert prepare(workspace, "smoke").seed == 5
    with pytest.raises(KeimaError, match="holds the recipe 'smoke'"):
        prepare(workspace, "quick")
    assert read_recipe(workspace).name == "smoke"


def test_replaced_games_are_set_aside(workspace, tmp_path):
    before = path_digest(workspace / "data")
    (tmp_path / "mine.tar.gz").write_bytes(tar_bytes({"a.sgf": "(;SZ[9];B[ee])"}))
    prepare(workspace, games=[tmp_path / "mine.tar.gz"])
    assert [file.name for file in (workspace / "data").iterdir()] == ["mine.tar.gz"]
    assert [path_digest(folder) for folder in workspace.glob("work/data-*")] == [before]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ({"recipe_name": "huge"}, "no recipe 'huge'"),
        ({"recipe_name": "cpu"}, "needs 19x19 games"),
        ({"overrides": ["sed=1"]}, "Did you mean seed"),
    ],
)
def test_a_refused_workspace_leaves_nothing(tmp_path, arguments, complaint):
    with pytest.raises(KeimaError, match=complaint):
        prepare(tmp_path / "new", **arguments)
    assert list(tmp_path.iterdir()) == []


def test_a_folder_with_outputs_of_its_own_is_not_taken_over(tmp_path):
    (tmp_path / "out").mkdir()
    with pytest.raises(KeimaError, match="already has its own out"):
        prepare(tmp_path)
