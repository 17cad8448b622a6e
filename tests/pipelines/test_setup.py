"""`keima cluster setup`, against a real API server."""

import json

import pytest
import yaml
from support.apiserver import MANIFESTS, api_server
from support.kfp_spec import call_pipelines

from keima.kubeflow import setup


@pytest.fixture(scope="module")
def server(tmp_path_factory, program):
    """One node with KFP 2.18, and no pod ever starts on it."""
    with api_server(tmp_path_factory.mktemp("kubernetes"), program) as server:
        server.kubectl("create", "namespace", "kubeflow")
        own = "--namespace=kubeflow"
        server.kubectl(own, "create", "deployment", "ml-pipeline", "--image=kfp-api-server:2.18.0")
        server.kubectl(own, "set", "env", "deployment/ml-pipeline", "ALLOWEDSERVICEACCOUNTS=other")
        server.kubectl(own, "create", "role", "pipeline-runner", "--verb=get", "--resource=pods")
        server.add_node("only")
        yield server


@pytest.fixture(autouse=True)
def _as_administrator(server, monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", server.admin_environment()["KUBECONFIG"])
    monkeypatch.setenv("KEIMA_HOME", str(tmp_path))
    monkeypatch.setattr(setup, "_wait_for_mlflow", lambda *_: None)


def read(server, thing, namespace="kubeflow"):
    return json.loads(server.kubectl("get", thing, f"--namespace={namespace}", "--output=json"))


def pod_of(server, deployment, namespace="kubeflow"):
    return read(server, f"deployment/{deployment}", namespace)["spec"]["template"]["spec"]


def printed(*options):
    documents = yaml.safe_load_all(call_pipelines("setup", "--print", *options).stdout)
    return {document["kind"]: document for document in documents}


def test_a_laptop_needs_no_option_and_a_second_setup_keeps_everything(server, tmp_path):
    def state():
        things = ("secret/keima-postgres", "pvc/keima", "deployment/keima-mlflow")
        return [(each := read(server, thing)).get("spec", each.get("data")) for thing in things]

    assert printed()["ConfigMap"]["data"] == {"MLFLOW_ARTIFACTS_DESTINATION": "/keima/mlflow"}
    call_pipelines("setup")
    assert read(server, "pvc/keima")["spec"]["accessModes"] == ["ReadWriteOnce"]
    assert pod_of(server, "keima-mlflow")["containers"][0]["image"] == "keima-cpu:local"

    (tmp_path / "site.yaml").write_text("cluster: {cpu_nodes: {node_selector: [pool=cpu]}}")
    call_pipelines("setup", "--image=registry:5000/keima:1", "--recipe", tmp_path / "site.yaml")
    before = state()
    call_pipelines("setup")
    assert state() == before
    pod = pod_of(server, "keima-mlflow")
    assert pod["containers"][0]["image"] == "registry:5000/keima:1"
    assert pod["nodeSelector"] == {"pool": "cpu"}
    assert pod_of(server, "ml-pipeline")["containers"][0]["env"][0]["value"] == "other,keima"
    assert "would be lost" in call_pipelines("setup", "--bucket=new", status=2).stderr
    assert "cannot change" in call_pipelines("setup", "--storage-class=nfs", status=2).stderr
    assert "Secret" not in printed()


def test_manifests_that_were_applied_by_hand_keep_their_bucket_and_claim(server, tmp_path):
    server.kubectl("create", "namespace", "team")
    text = server.kubectl("kustomize", MANIFESTS).replace("namespace: kubeflow", "namespace: team")
    (tmp_path / "all.yaml").write_text(text)
    server.kubectl("apply", "-f", tmp_path / "all.yaml")
    found = printed("--namespace=team")
    assert found["ConfigMap"]["data"] == {"MLFLOW_ARTIFACTS_DESTINATION": "s3://keima/mlflow"}
    assert found["PersistentVolumeClaim"]["spec"]["accessModes"] == ["ReadWriteMany"]
    assert found["RoleBinding"]["roleRef"]["name"] == "kubeflow-edit"  # it has no pipeline-runner


def test_the_manifests_can_be_printed_without_a_cluster(monkeypatch, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    found = printed("--storage-class=nfs", "--size=1Ti", "--bucket=s3://games", "--namespace=team")
    assert found["PersistentVolumeClaim"]["spec"] == {
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": "1Ti"}},
        "storageClassName": "nfs",
    }
    assert found["ConfigMap"]["data"] == {"MLFLOW_ARTIFACTS_DESTINATION": "s3://games/mlflow"}
    assert found["TrainingRuntime"]["metadata"]["namespace"] == "team"
