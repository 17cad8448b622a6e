"""`keima cluster check`, against a real API server."""

import re

import pytest
from support.apiserver import MANIFESTS, PODS, api_server
from support.commands import free_port
from support.kfp_spec import call_pipelines, pipelines

from keima.kubeflow.check import check_cluster
from keima.pipeline.cluster.kube import Kube
from keima.pipeline.cluster.submission import Parameters
from keima.stages.recipe import load_recipe

SITE = "cluster.gpu_nodes={node_selector: [pool=gpu], tolerations: [nvidia.com/gpu, team=go]}"
S3 = ("--from-literal=AWS_ACCESS_KEY_ID=a", "--from-literal=AWS_SECRET_ACCESS_KEY=b")


def kubectl(server, *arguments):
    return server.kubectl("--namespace=kubeflow", *arguments)


def set_status(server, thing, status):
    kubectl(server, "patch", thing, "--subresource=status", "--type=merge", f"--patch={status}")


@pytest.fixture(scope="module")
def ready(cluster):
    """It also has what KFP, the user and the kubelets would add."""
    kubectl(cluster, "create", "deployment", "ml-pipeline", "--image=kfp-api-server:2.18.0")
    rule = {"apiGroups": ["argoproj.io"], "resources": ["workflowtaskresults"], "verbs": ["create"]}
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "rules": [rule]}
    cluster.apply(role | {"metadata": {"name": "pipeline-runner"}})
    kubectl(cluster, "create", "secret", "generic", "keima-s3", *S3)
    kubectl(cluster, "create", "secret", "generic", "keima-postgres")
    set_status(cluster, "pvc/keima", '{"status": {"phase": "Bound"}}')
    set_status(
        cluster, "deployment/keima-mlflow", '{"status": {"replicas": 1, "readyReplicas": 1}}'
    )
    return cluster


@pytest.fixture
def faults(monkeypatch):
    """A function that gives the checks that are not ok, as `state: text` by name."""

    def find(environment, *overrides, recipe="paper", namespace="kubeflow", **defaults):
        monkeypatch.setenv("KUBECONFIG", environment["KUBECONFIG"])
        chosen = load_recipe(recipe, [SITE, *overrides])
        checks = check_cluster(
            Kube.of_context(None, namespace), chosen, Parameters(**defaults), None
        )
        return {c.name: f"{c.state}: {c.text}" for c in checks if c.state != "ok"}

    return find


def test_a_cluster_that_is_ready_passes(ready, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", ready.admin_environment()["KUBECONFIG"])
    options = ("--recipe=paper", "--set", SITE, "--remote=s3://keima/dvc")
    assert "needs 19x19 games" in call_pipelines("check", *options, status=2).stderr
    options += ("--data=kgs",)
    lines = call_pipelines("check", *options).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ok"] * 10
    assert lines[-1].endswith("80 GPUs are free")


@pytest.mark.parametrize(
    ("change", "name", "complaint"),
    [
        ("cluster.gpu_nodes.tolerations=[nvidia.com/gpu]", "nodes", "0 match cluster.gpu_nodes"),
        ("cluster.gpu_nodes.node_selector=[pool=old]", "nodes", "Lower cluster.sl_policy.nodes"),
        ("cluster.cpu_nodes.node_selector=[pool=gpu]", "nodes", "0 match cluster.cpu_nodes"),
        ("cluster.report.cpus=100", "nodes", "report needs a pod of 100 CPUs"),
        ("cluster.image_pull_secrets=[registry]", "secrets", "no secret `registry`"),
        ("value_games.games=300000000", "volume", "and the claim `keima` has 200"),
        ("cluster.tournament.memory_gb=8", "pod memory", "Raise cluster.tournament.memory_gb"),
    ],
)
def test_a_recipe_that_does_not_fit_is_named(ready, faults, change, name, complaint):
    ((found, text),) = faults(ready.admin_environment(), change).items()
    assert (found, text.partition(":")[0]) == (name, "problem")
    assert complaint in text


def test_a_small_quota_stops_the_run_and_busy_gpus_only_delay_it(ready, faults):
    kubectl(ready, "create", "quota", "small", "--hard=requests.nvidia.com/gpu=40")
    found = faults(ready.admin_environment())
    kubectl(ready, "delete", "quota", "small")
    assert found.keys() == {"quota"}
    assert "the quota `small` allows 40 of requests.nvidia.com/gpu" in found["quota"]

    kubectl(ready, "create", "quota", "shared", "--hard=requests.cpu=250")
    set_status(ready, "quota/shared", '{"status": {"used": {"requests.cpu": "50"}}}')
    found = faults(ready.admin_environment())
    kubectl(ready, "create", "quota", "limited", "--hard=limits.cpu=1000")
    limited = faults(ready.admin_environment())
    kubectl(ready, "delete", "quota", "--all")
    assert re.match("warning: .* others are using the requests.cpu", found["quota"])
    assert re.match("problem: .* refuses pods without a CPU limit", limited["quota"])

    container = {"name": "other", "image": "none", "resources": {"limits": {"nvidia.com/gpu": 4}}}
    spec = {"serviceAccountName": "keima", "nodeName": "gpu-3", "containers": [container]}
    ready.call("POST", PODS, {"metadata": {"name": "other"}, "spec": spec})
    found = faults(ready.admin_environment())
    ready.call("DELETE", f"{PODS}/other?gracePeriodSeconds=0")
    assert found.keys() == {"nodes"}
    assert found["nodes"].startswith("warning: sl-policy needs 10 pods")
    assert "free room for 9" in found["nodes"]


def test_a_pod_that_would_wait_for_a_server_to_end_is_a_problem(ready, faults):
    container = {"name": "server", "image": "none", "resources": {"requests": {"memory": "765Gi"}}}
    spec = {"serviceAccountName": "keima", "nodeName": "cpu-0", "containers": [container]}
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "server", "uid": "1"}
    ready.call(
        "POST", PODS, {"metadata": {"name": "server", "ownerReferences": [owner]}, "spec": spec}
    )
    found = faults(ready.admin_environment())
    small = faults(ready.admin_environment(), recipe="quick")
    ready.call("DELETE", f"{PODS}/server?gracePeriodSeconds=0")
    assert re.match("problem: ingest needs .* Lower cluster.ingest.memory_gb", found["nodes"])
    assert small == {}


@pytest.mark.parametrize(
    ("tag", "complaint"),
    [
        ("2.3.0", "problem: Kubeflow Pipelines 2.3 is too old"),
        ("main", "unknown"),
    ],
)
def test_the_backends_version_is_judged(ready, faults, tag, complaint):
    kubectl(ready, "set", "image", "deployment/ml-pipeline", f"*=registry:5000/kfp:{tag}")
    found = faults(ready.admin_environment())
    kubectl(ready, "set", "image", "deployment/ml-pipeline", "*=kfp:2.18.0")
    assert complaint in found["backend"]


def test_what_the_user_may_not_see_is_no_problem(ready, faults):
    found = faults(ready.pod_environment())
    assert {"service account", "volume", "nodes"} <= found.keys()
    assert all(text.startswith("warning: Not checked.") for text in found.values())


def test_a_wrong_context_is_the_only_line(ready, faults, tmp_path):
    nowhere = {"KUBECONFIG": ready.kubeconfig("far", "none", f"https://127.0.0.1:{free_port()}")}
    assert "problem: Cannot reach" in faults(nowhere)["cluster"]
    expired = {"KUBECONFIG": ready.kubeconfig("expired", "none")}
    assert "Log in" in faults(expired)["cluster"]
    found = faults(ready.admin_environment(), namespace="nobody")
    assert found.keys() == {"cluster"}
    assert "has no namespace nobody" in found["cluster"]
    refused = pipelines("check", env={"KUBECONFIG": str(tmp_path / "none")}, status=2)
    assert "kubectl has no current context" in refused.stderr


def test_an_empty_cluster_is_told_each_step(program, trainer_crds, faults, tmp_path):
    with api_server(tmp_path, program) as server:
        admin = server.admin_environment()
        server.kubectl("create", "namespace", "kubeflow")
        found = faults(admin)
        for name, complaint in {
            "backend": "Install Kubeflow Pipelines",
            "Trainer": "has no Kubeflow Trainer v2",
            "service account": "no service account `keima`",
            "volume": "no volume claim `keima`",
            "secrets": "no secret `keima-postgres`",
            "MLflow": "There is no MLflow server",
            "nodes": "Of 0 nodes",
        }.items():
            assert complaint in found[name]

        server.install_crds(trainer_crds)
        server.kubectl("apply", "-k", MANIFESTS)
        kubectl(server, "delete", "rolebinding", "keima")
        found = faults(admin, tracking_uri="http://mine", remote="s3://keima/dvc")
        assert "has no TrainingRuntime" in found["Trainer"]
        assert "may not create workflowtaskresults, get workflows" in found["service account"]
        assert found["volume"].startswith("warning: The claim `keima` is not bound")
        assert found["secrets"].startswith("warning: No secret `keima-s3` has AWS_ACCESS_KEY_ID")
        assert "not ready" in faults(admin)["MLflow"]

        server.kubectl("create", "namespace", "team")
        spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Ti"}}}
        claims = "api/v1/namespaces/team/persistentvolumeclaims"
        server.call("POST", claims, {"metadata": {"name": "keima"}, "spec": spec})
        server.add_node("first")
        assert "not ReadWriteMany" not in faults(admin, namespace="team")["volume"]
        server.add_node("second")
        assert "not ReadWriteMany" in faults(admin, namespace="team")["volume"]
