import json
import re
import sys

import pytest
import yaml
from support.commands import call, results, run, stale_stages
from support.kfp_spec import Compiled, call_pipelines, pipelines
from support.pieces import PIECE_SMOKE
from support.volume import add_finished

from keima.base.files import path_digest, read_json
from keima.pipeline.workspace import dvc
from keima.pipeline.workspace import graph as dvc_graph
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table

STAGES = [stage.name for stage in stage_table(load_recipe("paper"))]


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_SECRET_ACCESS_KEY", "MLFLOW_TRACKING_PASSWORD", "KFP_TOKEN"):
            patch.setenv(name, "hunter2")
        return Compiled(tmp_path_factory.mktemp("kfp") / "paper.yaml", "--recipe", "paper")


def test_kfp_and_dvc_run_one_graph(paper):
    entries = yaml.safe_load(dvc_graph.graph(stage_table(load_recipe("paper")), has_sources=True))[
        "stages"
    ]
    in_dvc = {
        name: {other for other in STAGES if f"out/{other}" in entries[name]["deps"]}
        for name in entries
        if name != dvc.CODE_STAGE
    }
    in_kfp = {
        name: set(task.get("dependentTasks", [])) & set(STAGES)
        for name, task in paper.tasks.items()
        if name in STAGES
    }
    assert in_kfp == in_dvc
    assert in_kfp["rollout-policy"] == {"ingest"}


@pytest.mark.parametrize("stage", ["value-games", "tournament"])
def test_only_the_shards_with_work_left_get_a_gpu(paper, stage):
    (loop,) = set(paper.tasks[stage]["dependentTasks"]) & set(paper.loops)
    items = paper.tasks[loop]["parameterIterator"]["items"]["inputParameter"]
    prepare = paper.tasks[loop]["inputs"]["parameters"][items]["taskOutputParameter"][
        "producerTask"
    ]
    assert paper.stage_of(prepare) == paper.stage_of(paper.loops[loop]) == stage
    waits = set(paper.tasks[stage]["dependentTasks"])
    assert set(paper.tasks[prepare]["dependentTasks"]) == waits - {loop}
    worker = paper.container(paper.loops[loop])
    assert worker["resources"]["accelerator"]["resourceCount"] == "1"
    channel = re.search(r"parameters\['(.+)'\]", worker["image"])[1]
    assert channel in paper.tasks[paper.loops[loop]]["inputs"]["parameters"]
    assert channel.endswith("gpu_image")
    for light in (prepare, stage):
        assert "accelerator" not in paper.container(light)["resources"]


def test_artifacts_are_typed(paper):
    def kinds(task):
        made = paper.component(task)["outputDefinitions"]["artifacts"].values()
        return {each["artifactType"]["schemaTitle"].removeprefix("system.") for each in made}

    assert kinds("ingest") == kinds("value-games") == {"Dataset", "Metrics"}
    assert kinds("sl-policy") == kinds("value") == {"Model", "Metrics"}
    assert kinds("report") == {"HTML", "Metrics"}


@pytest.mark.parametrize("name", ["paper", "zero-smoke"])
def test_a_stages_input_artifacts_are_the_outputs_that_it_reads(name, tmp_path):
    graph = Compiled(tmp_path / "graph.yaml", "--recipe", name)
    kinds = {stage.name: stage.kind for stage in stage_table(load_recipe(name))}
    for stage in stage_table(load_recipe(name)):
        sources = graph.tasks[stage.kind]["inputs"].get("artifacts", {}).values()
        producers = {source["taskOutputArtifact"]["producerTask"] for source in sources}
        assert producers == {kinds[each] for each in stage.after} - {stage.kind}, stage.name


def test_neither_kfps_cache_nor_its_retries_are_relied_on(paper):
    for name in paper.pod_tasks():
        assert not paper.tasks[name]["cachingOptions"].get("enableCache")
        assert "retryPolicy" not in paper.tasks[name]  # an old backend would retry bad input
    close = paper.spec["root"]["dag"]["tasks"]["close"]
    assert close["triggerPolicy"]["strategy"] == "ALL_UPSTREAM_TASKS_COMPLETED"
    assert close["inputs"]["parameters"]["retries"]["runtimeValue"]["constant"] == 3


def test_a_task_whose_output_is_read_keeps_its_name(paper):
    """KFP 2.5 stores a task under its display name, and looks it up by its key."""
    producers = set(re.findall(r"producerTask: (\S+)", paper.text))
    assert "prepare-tournament" in producers
    assert {paper.tasks[name]["taskInfo"]["name"] for name in producers} == producers


def test_secrets_are_only_named(paper):
    assert "hunter2" not in paper.text
    with_s3 = {name for name in paper.pod_tasks() if "keima-s3" in json.dumps(paper.pod(name))}
    assert with_s3 == {"plan", "push"}
    assert [n for n in paper.pod_tasks() if "keima-webhook" in json.dumps(paper.pod(n))] == [
        "close"
    ]
    # As variables, they would reach KFP's launcher too.
    assert not re.search("AWS_|MLFLOW_|secretAsEnv", paper.text)


READ_SPEC = """
import sys, types, yaml
from google.protobuf.json_format import ParseDict
sys.modules["kfp"] = old = types.ModuleType("kfp")
old.__path__ = [f"{sys.argv[1]}/kfp"]
sys.path.insert(0, f"{sys.argv[1]}/kfp/kubernetes")
from kfp.pipeline_spec import pipeline_spec_pb2 as pipeline
import kubernetes_executor_config_pb2 as kubernetes
spec, platform = yaml.safe_load_all(open(sys.argv[2]))
ParseDict(spec, pipeline.PipelineSpec())
ParseDict(spec["deploymentSpec"], pipeline.PipelineDeploymentConfig())
ParseDict(platform, pipeline.PlatformSpec())
for pod in platform["platforms"]["kubernetes"]["deploymentSpec"]["executors"].values():
    ParseDict(pod, kubernetes.KubernetesExecutorConfig())
"""


def test_the_oldest_backend_knows_every_field(oldest_kfp, tmp_path):
    placed = "cluster={image_pull_secrets: [registry], gpu_nodes: {node_selector: [pool=gpu]}}"
    Compiled(tmp_path / "old.yaml", "--recipe=paper", "--set", placed)
    run(sys.executable, "-c", READ_SPEC, oldest_kfp, tmp_path / "old.yaml")

    new = Compiled(tmp_path / "new.yaml", "--recipe=smoke", "--backend=2.18")
    assert new.tasks["ingest"]["retryPolicy"]["policy"] == "POLICY_ON_ERROR"
    refused = run(sys.executable, "-c", READ_SPEC, oldest_kfp, tmp_path / "new.yaml", status=1)
    assert 'has no field named "policy"' in refused.stderr


def test_a_trainer_in_one_pod_gets_its_gpus_and_shared_memory(tmp_path):
    changes = ("--set", "resources.loader_workers=4", "--set", "cluster.sl_policy.gpus=4")
    gpu = Compiled(tmp_path / "gpu.yaml", "--recipe", "gpu", *changes)
    (worker,) = [task for task in gpu.loops.values() if gpu.stage_of(task) == "sl-policy"]
    resources, pod = gpu.container(worker)["resources"], gpu.pod(worker)
    assert "accelerator" not in gpu.container("sl-policy")["resources"]
    assert resources["accelerator"]["resourceCount"] == "4"
    assert (resources["resourceCpuRequest"], resources["resourceMemoryLimit"]) == ("8", "16Gi")
    assert pod["emptyDirMounts"] == [
        {"volumeName": "shm", "mountPath": "/dev/shm", "medium": "Memory"}
    ]
    assert [mount["mountPath"] for mount in pod["pvcMount"]] == ["/keima"]


@pytest.mark.parametrize(
    ("option", "complaint"),
    [
        ("--set=sl_policy.batch_size=768", "768, which does not divide among 50 ranks"),
        (
            "--tracking-uri=postgresql://me:hunter2@db/runs",
            "postgresql://db/runs comes with a pass",
        ),
        ("--set=cluster.value_games.shards=180", "205 workers, and Kubernetes can hold one with"),
        ("--backend=2.3.0", "2.3 is too old. Upgrade it to 2.5 or later"),
        ("--set=cluster.gpu_nodes.tolerations=[a b]", "write it as KEY, KEY=VALUE or"),
        ("--data=nowhere.dvc", "nowhere.dvc: No such file"),
    ],
)
def test_a_mistake_compiles_nothing(tmp_path, option, complaint):
    result = call_pipelines(
        "compile", "--recipe=paper", option, "--out", tmp_path / "p.yaml", status=2
    )
    (line,) = result.stderr.splitlines()
    assert complaint in line
    assert list(tmp_path.iterdir()) == []


def size_of(graph):
    return len(json.dumps(list(yaml.load_all(graph.text, yaml.CSafeLoader))))


@pytest.mark.parametrize("nodes", ["{nodes: 1, gpus: 1}", "{nodes: 8, gpus: 8}"])
def test_the_graph_does_not_grow_with_the_generations(tmp_path, nodes):
    options = ("--recipe=zero-paper", f"--set=cluster.zero={nodes}")
    few, many = (
        size_of(Compiled(tmp_path / "z.yaml", *options, f"--set=generations={count}"))
        for count in (10, 2000)
    )
    assert many - few < 10
    assert many < 50_000


def test_the_recipe_is_in_the_graph_once_and_a_huge_one_is_refused(paper, tmp_path):
    assert paper.text.count("untried_reduction") == load_recipe("paper").model_dump_json().count(
        "untried_reduction"
    )
    names = f"--set=ingest.test_archives={[f'archive-{number}' for number in range(5000)]}"
    refused = call_pipelines("compile", names, "--out", tmp_path / "p.yaml", status=2)
    assert "Shorten its longest lists" in refused.stderr


@pytest.mark.slow
def test_a_local_zero_run_makes_dvcs_bytes(zero_smoke, own_store, tmp_path):
    options = ("--set=resources.cores=1", "--volume", tmp_path, "--remote", tmp_path / "remote")
    result = pipelines("local", "--recipe=zero-smoke", *options)
    (root,) = tmp_path.glob("runs/zero-smoke-*/")
    assert results(root) == results(zero_smoke)
    run(
        "keima", "pull", re.search(r"`keima pull (\S+) DIR`", result.stderr)[1], tmp_path / "pulled"
    )
    assert path_digest(tmp_path / "pulled/out") == path_digest(root / "out")


@pytest.mark.parametrize(
    "is_repeat", [True, pytest.param(False, marks=[pytest.mark.slow, pytest.mark.ci])]
)
def test_a_local_run_makes_dvcs_bytes_and_can_be_pulled(
    smoke, own_store, tmp_path, monkeypatch, is_repeat
):
    """A repeated run takes all but the report from the volume. It has no remote."""
    if is_repeat:
        (tmp_path / "v").mkdir()
        monkeypatch.setenv("KEIMA_VOLUME", str(tmp_path / "v"))
        add_finished(load_recipe("smoke"), smoke)
    options = ("--volume", tmp_path / "v", *([] if is_repeat else ["--remote", tmp_path / "r"]))
    result = pipelines("local", "--recipe=smoke", "--set=resources.cores=1", *options)
    assert len(result.stderr.splitlines()) < 100
    assert result.stderr.count("was done by an earlier task") == is_repeat * (len(STAGES) - 1)
    (root,) = tmp_path.glob("v/runs/smoke-*/")
    assert result.stdout.endswith(f"Report: {root}/out/report/index.html\n")
    assert results(root) == results(smoke)
    (model,) = tmp_path.glob("v/kfp/**/sl-policy/output")
    assert path_digest(model) == path_digest(smoke / "out/sl-policy")
    logged = read_json(model.with_name("executor_output.json"))["artifacts"]["metrics"]["artifacts"]
    assert logged[0]["metadata"]["test.top1"] == read_json(model / "metrics.json")["test"]["top1"]

    name = re.search(r"`keima pull (\S+) DIR`", result.stderr)[1]
    assert f"The latest are {name}" in call("pull", "another", tmp_path / "x", status=2).stderr
    call("pull", name, tmp_path / "pulled")
    assert stale_stages(tmp_path / "pulled") == set()
    games = (root / "out/value-games/games/part-00000.parquet").stat()
    assert games.st_ino in {file.stat().st_ino for file in root.glob(".dvc/cache/files/*/*/*")}
    originals = tmp_path.glob("v/finished/*/games/*" if is_repeat else "v/work/*/games-*")
    assert games.st_ino in {file.stat().st_ino for file in originals}
    assert path_digest(tmp_path / "pulled/out") == path_digest(root / "out")


@pytest.mark.slow
@pytest.mark.parametrize("piece_smoke", ["chess"], indirect=True)
def test_a_local_chess_run_makes_dvcs_bytes(piece_smoke, own_store, tmp_path):
    options = [f"--set={each}" for each in ("resources.cores=1", *PIECE_SMOKE)]
    options += ["--volume", tmp_path, "--remote", tmp_path / "remote"]
    pipelines("local", "--recipe=chess-quick", *options)
    (root,) = tmp_path.glob("runs/chess-quick-*/")
    assert results(root) == results(piece_smoke)
