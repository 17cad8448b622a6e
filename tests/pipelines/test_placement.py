"""Each pod of `paper`, before the real scheduler."""

import re
import shutil

import pytest
import yaml
from support.apiserver import MANIFESTS, PODS
from support.commands import run, wait_for
from support.kfp_spec import Compiled

from keima.pipeline.cluster import trainjob
from keima.pipeline.cluster.context import RunContext
from keima.stages.recipe import load_recipe
from keima.stages.table import stage_table

GPU = "nvidia.com/gpu"
SITE = (
    "cluster={image_pull_secrets: [registry], cpu_nodes: {node_selector: [pool=cpu]}, "
    "gpu_nodes: {node_selector: [pool=gpu], tolerations: [nvidia.com/gpu, team=go:NoSchedule]}}"
)
JOBS = "apis/batch/v1/namespaces/kubeflow/jobs"


def train_pod(server, recipe, stage):
    """The runtime's pod with the TrainJob's changes, as Trainer merges them."""
    context = RunContext(code="0", remote="", tracking_uri="", image="cpu", gpu_image="cuda")
    path = "apis/trainer.kubeflow.org/v1alpha1/namespaces/kubeflow"
    job = trainjob.describe(context, recipe, stage)
    job = server.call("POST", f"{path}/trainjobs?dryRun=All&fieldValidation=Strict", job)["spec"]
    runtime = server.call("GET", f"{path}/trainingruntimes/keima")["spec"]
    base, patch = (
        each["template"]["spec"]["replicatedJobs"][0]["template"]["spec"]["template"]["spec"]
        for each in (runtime, job["runtimePatches"][0]["trainingRuntimeSpec"])
    )
    base["containers"][0] |= {"image": "cuda", "resources": job["trainer"]["resourcesPerNode"]}
    return (
        base | patch | {"volumes": [{"name": v["name"], "emptyDir": {}} for v in base["volumes"]]}
    )


def start(server, name, spec, count):
    template = {"metadata": {"labels": {"task": name}}, "spec": spec | {"restartPolicy": "Never"}}
    server.call(
        "POST",
        JOBS,
        {"metadata": {"name": name}, "spec": {"template": template, "parallelism": count}},
    )


def pods(server, name):
    return server.call("GET", f"{PODS}?labelSelector=task={name}")["items"]


def bound(server, name, spec, count):
    """Start so many such pods, see where they go, and remove them."""
    start(server, name, spec, count)
    wait_for(lambda: sum("nodeName" in pod["spec"] for pod in pods(server, name)) == count)
    found = pods(server, name)
    server.call("DELETE", f"{JOBS}/{name}?propagationPolicy=Background")
    server.call("DELETE", f"{PODS}?labelSelector=task={name}&gracePeriodSeconds=0")
    wait_for(lambda: not pods(server, name))
    return [pod["spec"] for pod in found]


def test_every_pod_of_paper_is_bound_where_it_belongs(scheduled, tmp_path, monkeypatch):
    monkeypatch.setenv("KEIMA_VOLUME", str(tmp_path))
    recipe = load_recipe("paper", [SITE])
    graph = Compiled(tmp_path / "paper.yaml", "--recipe=paper", "--set", SITE)
    scheduled.kubectl(
        "create", "quota", "gpus", f"--hard=requests.{GPU}=50", "--namespace=kubeflow"
    )
    wanted = {task: (graph.pod_spec(task), 1) for task in graph.pod_tasks()}
    for task in graph.loops.values():
        wanted[task] = graph.pod_spec(task), recipe.cluster.workers(graph.stage_of(task))
    for stage in stage_table(recipe):
        if (nodes := recipe.cluster.nodes(stage.kind)) > 1:
            wanted[f"{stage.name}-job"] = train_pod(scheduled, recipe, stage), nodes

    gpus = {}
    for task, (spec, count) in wanted.items():
        for pod in bound(scheduled, task, spec, count):
            own = int(pod["containers"][0]["resources"]["requests"].get(GPU, 0))
            assert pod["nodeName"].startswith("gpu-" if own else "cpu-"), task
            assert pod["imagePullSecrets"] == [{"name": "registry"}]
            assert pod["serviceAccountName"] == "keima"
            if own:
                gpus[graph.stage_of(task) if task in graph.tasks else task] = own * count
    trainers = dict.fromkeys(("sl-policy-job", "rl-policy-job", "value-job"), 50)
    assert gpus == trainers | {"value-games": 50, "tournament": 25}

    # The test means something only if the taints and the quota do stop a pod.
    spec, _ = wanted["value-job"]
    start(scheduled, "intolerant", spec | {"tolerations": []}, 11)
    wait_for(lambda: "untolerated taint" in str(pods(scheduled, "intolerant")))
    events = "api/v1/namespaces/kubeflow/events?fieldSelector=involvedObject.name=intolerant"
    wait_for(lambda: "exceeded quota" in str(scheduled.call("GET", events)))


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_mlflows_pods_take_the_placement_file(program, tmp_path, kind):
    folder = shutil.copytree(MANIFESTS, tmp_path / "manifests")
    text = (folder / "placement.yaml").read_text()
    (folder / "placement.yaml").write_text(re.sub(r"value: \S+\}  # (.+)", r"value: \1}", text))
    documents = yaml.safe_load_all(run(program("kubectl"), "kustomize", folder).stdout)
    (pod,) = [each["spec"]["template"]["spec"] for each in documents if each["kind"] == kind]
    assert (pod["serviceAccountName"], pod["nodeSelector"]) == ("keima", {"pool": "general"})
    assert (pod["tolerations"][0]["key"], pod["imagePullSecrets"]) == (
        "spot",
        [{"name": "registry"}],
    )


def test_the_cuda_version_is_a_build_argument():
    commands = run("make", "--dry-run", "images", "CUDA=12.6", cwd=MANIFESTS.parents[1]).stdout
    assert "--build-arg CUDA=12.6" in commands.partition("--target cuda")[2]
    dockerfile = (MANIFESTS.parents[1] / "dockerfiles/Dockerfile").read_text()
    stage = dockerfile.partition("FROM runtime AS cuda")[2]
    index = re.search(r"PIP_EXTRA_INDEX_URL=(.+) \\", stage)[1]
    for given, expected in (("", "https://download.pytorch.org/whl/cu126"), ("mine", "mine")):
        printed = run("sh", "-c", f"echo {index}", env={"CUDA": "12.6", "TORCH_INDEX": given})
        assert printed.stdout.strip() == expected
    assert re.search(r"apt-get install .* g\+\+", stage)
