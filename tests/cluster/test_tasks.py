"""A stage's tasks on a volume, each called as its component calls it."""

import os
import re
import shutil
import signal
import sys
import types
from subprocess import PIPE

import psutil
import pytest
from support.commands import started, wait_for
from support.kfp_spec import CHECKOUT
from support.volume import add_finished, artifact_of, plan_run

from keima import KeimaError
from keima.base.files import path_digest, read_json
from keima.pipeline.cluster import tasks
from keima.pipeline.cluster.context import pod_resources
from keima.pipeline.cluster.credentials import s3_credentials, use_tracking_server
from keima.pipeline.workspace import runner
from keima.stages.recipe import load_recipe
from keima.stages.table import find_stage, stage_table
from keima.training.checkpoints import Checkpoint

TASK = """
import sys, types
from keima.pipeline.cluster.tasks import stage_task
ingest = types.SimpleNamespace(metadata={"digest": sys.argv[1]})
artifact = types.SimpleNamespace(path=sys.argv[-1], metadata={})
stage_task("sl-policy", [ingest], artifact, artifact)
"""


@pytest.fixture
def planned(smoke, own_store, tmp_path, monkeypatch):
    """A function that plans a run, and gives it the outputs of some stages."""
    monkeypatch.setenv("KEIMA_VOLUME", str(tmp_path))
    monkeypatch.setattr(signal, "signal", lambda *_: None)

    def make(done, *overrides):
        context = plan_run(load_recipe("smoke", ["resources.cores=1", *overrides]))
        for stage in done:
            shutil.copytree(smoke / "out" / stage, context.workspace / "out" / stage)
        return context

    return make


def test_a_shard_runs_only_while_it_has_work_left(planned, smoke, tmp_path):
    context = planned(["sl-policy", "rl-policy"])
    artifact = types.SimpleNamespace(path=tmp_path / "a", metadata={})
    first, second = tasks.prepare_task("value-games")
    tasks.worker_task(second, "value-games")
    assert tasks.prepare_task("value-games") == [first]
    inputs = [artifact_of(smoke / "out" / name) for name in ("sl-policy", "rl-policy")]
    tasks.stage_task("value-games", inputs, artifact, artifact)
    assert artifact.metadata["digest"] == path_digest(smoke / "out/value-games")

    other = planned(["sl-policy", "rl-policy"], "search.mixing=0.25")
    assert other.run != context.run
    assert tasks.prepare_task("value-games") == []


def test_a_stage_refuses_a_folder_that_is_not_its_input_artifact(planned, smoke):
    context = planned(["ingest"])
    (context.workspace / "out/ingest/rejected.csv").write_text("changed")
    inputs = [artifact_of(smoke / "out/ingest")]
    with pytest.raises(KeimaError, match="since KFP recorded it as the output of ingest"):
        tasks.stage_task("sl-policy", inputs, None, None)
    assert not (context.workspace / "out/sl-policy").exists()


@pytest.mark.usefixtures("planned")
def test_one_task_runs_all_the_blocks_of_generations(zero_smoke, tmp_path):
    recipe = load_recipe("zero-smoke", ["cluster.zero.gpus=1"])
    add_finished(recipe, zero_smoke)
    context = plan_run(recipe)
    assert tasks.prepare_task("zero") == []
    output = types.SimpleNamespace(path=tmp_path / "artifact", metadata={})
    tasks.stage_task("zero", [], output, types.SimpleNamespace(metadata={}))
    assert output.metadata["digest"] == path_digest(zero_smoke / "out/zero-3-3")
    assert (context.workspace / "out/zero-1-2/model.safetensors").exists()

    plan_run(load_recipe("zero-smoke", ["cluster.zero.gpus=1", "generations=5"]))
    assert tasks.prepare_task("zero") == ["1"]


def test_a_crashed_stage_resumes_in_its_own_pod(planned, smoke, tmp_path):
    context = planned(["ingest"], "resources.checkpoint_seconds=0.01")
    games = path_digest(context.workspace / "out/ingest")
    with started(sys.executable, "-c", TASK, games, tmp_path / "a", stderr=PIPE, text=True) as pod:
        wait_for(lambda: list(context.workspace.glob("work/sl-policy-*/checkpoint.pt")))
        psutil.Process(pod.pid).children()[0].kill()
        log = pod.stderr.read()
        assert pod.wait() == 0
    assert "Its process was killed by signal 9. This is retry 1 of 3." in log
    assert path_digest(context.workspace / "out/sl-policy") == path_digest(smoke / "out/sl-policy")


def test_bad_input_is_not_retried(planned, capfd):
    context = planned([], "ingest.size=9")
    (context.workspace / "data").rename(context.workspace / "games")
    (context.workspace / "data").mkdir()
    with pytest.raises(SystemExit, match="2"):
        tasks.stage_task("ingest", [], None, None)
    assert capfd.readouterr().err.count("keima: ") == 1


def test_a_trainers_ranks_hash_no_input_and_build_no_cache(planned, monkeypatch):
    context = planned(["ingest", "sl-policy", "value-games"], "cluster.value.gpus=1")
    assert len(tasks.prepare_task("value")) == 1

    def refuse(*arguments):
        raise AssertionError(arguments)

    monkeypatch.setattr(runner, "path_digest", refuse)
    monkeypatch.setattr("keima.data.positions._flat_columns", refuse)
    digests = read_json(context.input_digests("value"))
    runner.run_stage(context.workspace, context.recipe(), "value", digests=digests)
    assert (context.workspace / "out/value/model.safetensors").exists()


@pytest.mark.parametrize("name", ["gpu", "paper", "cluster", "zero-paper"])
def test_only_a_pod_with_gpus_is_told_to_use_cuda(name):
    recipe = load_recipe(name, ["resources.device=cuda"])
    for stage in stage_table(recipe):
        own = pod_resources(recipe, stage, recipe.cluster.task_pod(stage.kind))
        assert (own.device, own.cores) == ("cpu", recipe.cluster.task_pod(stage.kind).cpus)
    pod = recipe.cluster.tournament
    assert pod_resources(recipe, find_stage(recipe, "tournament"), pod).device == "cuda"


@pytest.mark.slow
def test_a_pod_that_dies_at_once_loses_only_the_steps_since_its_checkpoint(planned):
    """Argo signals the whole group, and the pod is gone before a trainer can be sure to save."""
    long = "sl_policy={steps: 1000000, evaluate_every: 1000000, schedule: constant}"
    context = planned(["ingest"], long, "resources.checkpoint_seconds=0.5")
    games = path_digest(context.workspace / "out/ingest")
    with started(sys.executable, "-c", TASK, games) as pod:
        (file,) = wait_for(lambda: list(context.workspace.glob("work/sl-policy-*/checkpoint.pt")))
        first = Checkpoint.load(file).step
        wait_for(lambda: Checkpoint.load(file).step > first)
        os.killpg(pod.pid, signal.SIGTERM)
    assert Checkpoint.load(file).step > first
    assert not (context.workspace / "out/sl-policy").exists()


def test_the_docs_state_each_recipes_checkpoint_interval():
    docs = " ".join((CHECKOUT / "docs/kubernetes.md").read_text().split())
    stated = re.search(r"`resources.checkpoint_seconds` of training: (.+?)\.", docs)[1]
    bounds = {name: int(number) for number, name in re.findall(r"(\d+) in `(.+?)`", stated)}
    assert bounds == {
        name: load_recipe(name).resources.checkpoint_seconds for name in ("gpu", "cluster", "paper")
    }


@pytest.fixture
def secret(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ | {"KEIMA_SECRETS": str(tmp_path)})

    def mount(name, **keys):
        (tmp_path / name).mkdir()
        for key, value in keys.items():
            (tmp_path / name / key).write_text(value)

    return mount


def test_only_dvc_sees_the_s3_credentials(secret):
    os.environ.update(AWS_ACCESS_KEY_ID="kfp", AWS_SESSION_TOKEN="kfp")
    with s3_credentials():
        assert os.environ["AWS_ACCESS_KEY_ID"] == "kfp"  # the pod's own, for lack of a secret
    secret("keima-s3", AWS_ACCESS_KEY_ID="keima\n", AWS_ENDPOINT_URL="http://127.0.0.1:1")
    before = dict(os.environ)
    with s3_credentials():
        assert os.environ["AWS_ACCESS_KEY_ID"] == "keima"
        assert "AWS_SESSION_TOKEN" not in os.environ
    assert os.environ == before


@pytest.mark.parametrize(("uri", "is_kept"), [("http://ours", False), ("http://kfps", True)])
def test_the_mlflow_plugins_variables_go_only_to_its_own_server(secret, uri, is_kept):
    plugin = ("MLFLOW_RUN_ID", "MLFLOW_WORKSPACE", "MLFLOW_TRACKING_AUTH", "MLFLOW_TRACKING_TOKEN")
    os.environ.update(dict.fromkeys(plugin, "kfp"), MLFLOW_TRACKING_URI="http://kfps")
    secret("keima-mlflow", MLFLOW_TRACKING_USERNAME="keima")
    use_tracking_server(uri)
    assert [name in os.environ for name in plugin] == [is_kept] * len(plugin)
    assert (os.environ["MLFLOW_TRACKING_URI"], os.environ["MLFLOW_TRACKING_USERNAME"]) == (
        uri,
        "keima",
    )
