import itertools
import json
import re

import pytest
import yaml
from support.commands import refusal, run, stale_stages
from support.kfp_spec import Compiled, pipelines
from support.pieces import PIECE_SMOKE

from keima import KeimaError
from keima.base.files import path_digest, read_json
from keima.stages import dvc
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table
from pipelines.graph import Defaults, build

STAGES = [stage.name for stage in stage_table(load_recipe("paper"))]


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in ("AWS_SECRET_ACCESS_KEY", "MLFLOW_TRACKING_PASSWORD", "KFP_TOKEN"):
            patch.setenv(name, "hunter2")
        return Compiled(tmp_path_factory.mktemp("kfp") / "paper.yaml", "--recipe", "paper")


def test_kfp_and_dvc_run_one_graph(paper):
    entries = yaml.safe_load(dvc.graph(stage_table(load_recipe("paper"))))["stages"]
    in_dvc = {
        name: {other for other in STAGES if f"out/{other}" in entries[name]["deps"]}
        for name in entries
        if name != dvc.CODE_STAGE
    }
    in_kfp = {
        name: set(task["dependentTasks"]) & set(STAGES)
        for name, task in paper.tasks.items()
        if not name.startswith(("plan", "shard", "push"))
    }
    assert in_kfp == in_dvc
    assert in_kfp["rollout-policy"] == {"ingest"}


@pytest.mark.parametrize(("stage", "count"), [("value-games", 50), ("tournament", 25)])
def test_shards_fan_out_on_gpus_and_merge_without_one(paper, stage, count):
    waits = set(paper.tasks[stage]["dependentTasks"])
    shards = {name for name in waits if name.startswith("shard")}
    numbers = [paper.tasks[s]["inputs"]["parameters"]["number"] for s in shards]
    assert sorted(n["runtimeValue"]["constant"] for n in numbers) == list(range(1, count + 1))
    for shard in shards:
        assert set(paper.tasks[shard]["dependentTasks"]) == waits - shards
        assert paper.container(shard)["resources"]["accelerator"]["resourceCount"] == "1"
        assert "gpu_image" in paper.container(shard)["image"]
    assert "accelerator" not in paper.container(stage)["resources"]


def test_artifacts_are_typed(paper):
    def kinds(task):
        made = paper.component(task)["outputDefinitions"]["artifacts"].values()
        return {each["artifactType"]["schemaTitle"].removeprefix("system.") for each in made}

    assert kinds("ingest") == kinds("value-games") == {"Dataset", "Metrics"}
    assert kinds("sl-policy") == kinds("value") == {"Model", "Metrics"}
    assert kinds("report") == {"HTML", "Metrics"}


def test_a_cached_task_depends_on_the_plan_which_is_never_cached(paper):
    cached = {
        name for name, task in paper.tasks.items() if task["cachingOptions"].get("enableCache")
    }
    assert cached == set(STAGES)
    for name in cached:
        ticket = paper.tasks[name]["inputs"]["parameters"]["ticket"]
        assert ticket["taskOutputParameter"]["producerTask"] == "plan"
        retries = paper.tasks[name]["retryPolicy"]
        assert (retries["maxRetryCount"], retries["policy"]) == (3, "POLICY_ALWAYS")
        assert int(retries["backoffMaxDuration"].removesuffix("s")) > 30 * 24 * 3600


def test_secrets_are_only_named(paper):
    assert "hunter2" not in paper.text
    with_s3 = {name for name in paper.tasks if "keima-s3" in json.dumps(paper.pod(name))}
    assert with_s3 == {"plan", "push"}


def test_a_trainer_in_one_pod_gets_its_gpus_and_shared_memory(tmp_path):
    changes = ("--set", "resources.loader_workers=4", "--set", "cluster.sl_policy.gpus=4")
    gpu = Compiled(tmp_path / "gpu.yaml", "--recipe", "gpu", *changes)
    resources, pod = gpu.container("sl-policy")["resources"], gpu.pod("sl-policy")
    assert resources["accelerator"]["resourceCount"] == "4"
    assert (resources["resourceCpuRequest"], resources["resourceMemoryLimit"]) == ("4", "16Gi")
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
        ("--data=nowhere.dvc", "nowhere.dvc: No such file"),
    ],
)
def test_a_mistake_compiles_nothing(tmp_path, option, complaint):
    result = pipelines("compile", "--recipe=paper", option, "--out", tmp_path / "p.yaml", status=2)
    (line,) = result.stderr.splitlines()
    assert complaint in line
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("name", "blocks"),
    [("zero-paper", 3), pytest.param("alphazero-paper", 100, marks=pytest.mark.slow)],
)
def test_generations_are_an_unrolled_chain_that_kubernetes_can_hold(tmp_path, name, blocks):
    graph = Compiled(tmp_path / "z.yaml", "--recipe", name, f"--set=generations={10 * blocks}")
    chain = ["plan", "zero", *(f"zero-{number}" for number in range(2, blocks + 1)), "shard"]
    for before, task in itertools.pairwise(chain):
        assert set(graph.tasks[task]["dependentTasks"]) == {"plan", before}
    last = graph.tasks[chain[-2]]["inputs"]["parameters"]["stage"]["runtimeValue"]["constant"]
    assert last == f"zero-{10 * blocks - 9}-{10 * blocks}"
    assert len(json.dumps(list(yaml.safe_load_all(graph.text)))) < 500_000


def test_a_longer_chain_is_refused():
    with pytest.raises(KeimaError, match="Set generations_per_stage to 11 or more"):
        build(load_recipe("zero-paper", ["generations=1001"]), Defaults())


def test_a_local_zero_run_makes_dvcs_bytes(zero_smoke, own_store, tmp_path):
    options = ("--set=resources.cores=1", "--volume", tmp_path, "--remote", tmp_path / "remote")
    result = pipelines("local", "--recipe=zero-smoke", *options)
    (root,) = tmp_path.glob("runs/zero-smoke-*/")
    assert path_digest(root / "out") == path_digest(zero_smoke / "out")
    run(
        "keima", "pull", re.search(r"`keima pull (\S+) DIR`", result.stderr)[1], tmp_path / "pulled"
    )
    assert path_digest(tmp_path / "pulled/out") == path_digest(root / "out")


def test_a_local_run_makes_dvcs_bytes_and_can_be_pulled(smoke, own_store, tmp_path):
    options = (
        "--set=resources.cores=1",
        "--volume",
        tmp_path / "v",
        "--remote",
        tmp_path / "remote",
    )
    result = pipelines("local", "--recipe=smoke", *options)
    (root,) = tmp_path.glob("v/runs/smoke-*/")
    assert result.stdout.endswith(f"Report: {root}/out/report/index.html\n")
    for stage in STAGES:
        assert path_digest(root / "out" / stage) == path_digest(smoke / "out" / stage), stage
    (model,) = tmp_path.glob("v/kfp/*/sl-policy/output")
    assert path_digest(model) == path_digest(smoke / "out/sl-policy")
    logged = read_json(model.with_name("executor_output.json"))["artifacts"]["metrics"]["artifacts"]
    assert logged[0]["metadata"]["test.top1"] == read_json(model / "metrics.json")["test"]["top1"]

    name = re.search(r"`keima pull (\S+) DIR`", result.stderr)[1]
    assert f"The latest are {name}" in refusal("pull", "another", tmp_path / "pulled")
    run("keima", "pull", name, tmp_path / "pulled")
    assert stale_stages(tmp_path / "pulled") == set()
    assert path_digest(tmp_path / "pulled/out") == path_digest(root / "out")


@pytest.mark.parametrize("piece_smoke", ["chess"], indirect=True)
def test_a_local_chess_run_makes_dvcs_bytes(piece_smoke, own_store, tmp_path):
    options = [f"--set={each}" for each in ("resources.cores=1", *PIECE_SMOKE)]
    options += ["--volume", tmp_path, "--remote", tmp_path / "remote"]
    pipelines("local", "--recipe=chess-quick", *options)
    (root,) = tmp_path.glob("runs/chess-quick-*/")
    assert path_digest(root / "out") == path_digest(piece_smoke / "out")
