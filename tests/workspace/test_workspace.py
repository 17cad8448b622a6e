import pytest
from support.games import tar_bytes

from keima import KeimaError
from keima.base.files import path_digest
from keima.pipeline.workspace.scaffold import prepare, read_recipe


def test_a_workspace_keeps_its_recipe_and_its_changed_settings(workspace):
    prepare(workspace, "smoke", overrides=["seed=5"])
    assert prepare(workspace, "smoke").seed == 5
    with pytest.raises(KeimaError, match="holds the recipe 'smoke'"):
        prepare(workspace, "quick")
    assert read_recipe(workspace).name == "smoke"


def test_a_new_name_does_not_let_another_recipe_in(workspace):
    with pytest.raises(KeimaError, match="holds the recipe 'smoke'"):
        prepare(workspace, "quick", overrides=["name=other"])


def test_an_edit_to_a_recipe_file_is_not_passed_over_in_silence(tmp_path, capsys):
    root, file = tmp_path / "new", tmp_path / "mine.yaml"
    file.write_text("extends: zero-smoke\nseed: 1")
    for overrides in (["komi=0.5", "name=other"], ["seed=2", "name=other"], ["name=other"]):
        prepare(root, str(file), overrides=overrides)
        assert ("--set seed=1" in capsys.readouterr().err) == (overrides == ["name=other"])
    assert (read_recipe(root).seed, read_recipe(root).komi) == (2, 0.5)


def test_a_bad_value_in_the_file_can_be_mended_by_an_override(workspace):
    file = workspace / "params.yaml"
    file.write_text(file.read_text().replace("seed: 0", "seed: -1"))
    with pytest.raises(KeimaError, match=r"seed cannot be -1.*It is in .*params.yaml"):
        prepare(workspace)
    prepare(workspace, "smoke", overrides=["seed=3"])
    assert read_recipe(workspace).seed == 3


def test_a_folder_in_a_workspace_points_to_it(workspace):
    with pytest.raises(KeimaError) as refusal:
        read_recipe(workspace / "data")
    assert str(refusal.value).endswith(f"Did you mean {workspace.resolve()}?")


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
