import shutil

import pytest
from support.commands import free_port, run
from support.volume import plan_run

from keima import KeimaError
from keima.base.files import path_digest
from keima.data.starter import starter_archive
from keima.pipeline.cluster.results import conclude
from keima.pipeline.cluster.submission import Submission
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace.scaffold import read_recipe
from keima.stages.recipe import load_recipe

SMOKE = load_recipe("smoke")


@pytest.fixture(autouse=True)
def volume(tmp_path, monkeypatch):
    (tmp_path / "volume").mkdir()
    monkeypatch.setenv("KEIMA_VOLUME", str(tmp_path / "volume"))
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "plans")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "")  # so that what `plan` sets is undone
    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    return tmp_path / "volume"


def planned(overrides="", data="", recipe=SMOKE, **others):
    return plan_run(recipe, overrides=overrides, data=data, **others)


def test_settings_arrive_as_they_do_under_dvc():
    changes = ["sl_policy.network.depth=2", "sl_policy.learning_rate=1e-5", "ingest.size=9"]
    expected = load_recipe("smoke", changes)
    from_the_form = planned(" ".join(changes))
    assert read_recipe(from_the_form.workspace).model_dump_json() == expected.model_dump_json()
    assert planned(recipe=expected) == from_the_form


def test_the_context_changes_with_the_games_and_with_a_deleted_workspace(volume):
    (volume / "mine").mkdir()
    (volume / "mine/a.sgf").write_text("(;SZ[9];B[ee])")
    first = planned(data="mine")
    second = planned("resources.cores=7", "mine")
    assert (second.run, second.workspace_id) == (first.run, first.workspace_id)
    assert (first.recipe().resources.cores, second.recipe().resources.cores) == (None, 7)
    shutil.rmtree(first.workspace)
    assert planned(data="mine") != first
    (volume / "mine/a.sgf").write_text("(;SZ[9];B[cc])")
    assert planned(data="mine").run != first.run


def test_a_resumed_run_keeps_its_games(volume):
    (volume / "mine").mkdir()
    (volume / "mine/a.sgf").write_text("(;SZ[9];B[ee])")
    first, lost = planned(data="mine"), Submission.current().id
    (volume / "mine/b.sgf").write_text("(;SZ[9];B[cc])")
    assert planned(data="mine", earlier_tries=f"{lost} unplanned").run == first.run


def test_a_damaged_first_archive_does_not_stay_among_a_models_games(volume):
    recipe, whole = load_recipe("smoke", ["promote.model=plans"]), starter_archive().read_bytes()
    (volume / "inbox").mkdir()
    (volume / "inbox/a.tar.gz").write_bytes(whole[:5000])
    with pytest.raises(KeimaError, match=r"a\.tar\.gz"):
        planned(data="inbox", recipe=recipe, is_retraining=True)
    (volume / "inbox/a.tar.gz").write_bytes(whole)
    games = planned(data="inbox", recipe=recipe, is_retraining=True).workspace / "data"
    assert [file.read_bytes() for file in games.iterdir()] == [whole]


def test_a_retraining_gathers_games_and_ends_at_once_without_new_ones(volume):
    def retraining():
        return planned(data="inbox", recipe=recipe, is_retraining=True)

    recipe = load_recipe("smoke", ["promote.model=plans"])
    (inbox := volume / "inbox").mkdir()
    (inbox / "a.sgf").write_text("(;SZ[9];B[ee])")
    first = retraining()
    assert retraining().run == first.run  # it had not ended
    conclude(Submission.current(), first)
    (inbox / "a.sgf").rename(inbox / "copy.sgf")
    (inbox / "saved-again.sgf").write_text("(;SZ[9]C[the same moves];B[ee])")
    assert retraining() is None
    assert Submission.current().result() == "found no new games for plans."

    shutil.rmtree(inbox)
    inbox.mkdir()
    assert retraining() is None
    (inbox / "b.sgf").write_text("(;SZ[9];B[cc])")
    games = retraining().workspace / "data"
    assert sorted(file.name for file in games.rglob("*.sgf")) == ["a.sgf", "b.sgf"]


def test_games_come_from_the_remote_at_the_pinned_version(workspace, tmp_path):
    run("dvc", "remote", "add", "--default", "mine", tmp_path / "remote", cwd=workspace)
    (workspace / "data/README").write_text("the first version")
    dvc.add(workspace, "data")
    dvc.push(workspace, "data")
    (pin, remote), games = dvc.read_pin(workspace / "data.dvc"), path_digest(workspace / "data")
    (workspace / "data/README").write_text("a later version")
    dvc.add(workspace, "data")
    dvc.push(workspace, "data")

    root = planned(data=pin, remote=remote).workspace
    assert path_digest(root / "data") == games
    assert dvc.read_pin(root / "data.dvc") == (pin, remote)
    with pytest.raises(KeimaError, match="that `dvc push` has run"):
        planned(data="0" * 32 + ".dir", remote=remote)


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"overrides": "sed=1"}, "Did you mean seed"),
        ({"overrides": "'seed=1"}, "Cannot read the overrides"),
        ({"overrides": "cluster.tournament.shards=9"}, "Compile it again"),
        ({"overrides": "resources.devices=3"}, "does not divide among 3 ranks"),
        ({"overrides": "ingest.size=19"}, "needs 19x19 games"),
        ({"overrides": "rl_policy.baseline=nowhere"}, "is not a folder"),
        ({"data": "nowhere"}, "is not a folder"),
        ({"data": "0" * 32 + ".dir"}, "no remote is named"),
        ({"remote": "https://me:hunter2@127.0.0.1/x"}, "https://127.0.0.1/x comes with a password"),
        ({"tracking_uri": "http://127.0.0.1:PORT"}, "Cannot open the MLflow store"),
    ],
)
def test_a_mistake_is_found_before_a_workspace_is_made(volume, parameters, complaint):
    with pytest.raises(KeimaError, match=complaint):
        planned(**{k: v.replace("PORT", str(free_port())) for k, v in parameters.items()})
    assert not (volume / "runs").exists()
