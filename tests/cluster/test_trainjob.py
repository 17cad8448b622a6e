import gzip
import shutil
import signal
import subprocess
import sys
import tempfile
import time

import pytest
from support.apiserver import MANIFESTS, PODS, Controller, api_server
from support.commands import free_port, started, wait_for
from support.nodes import rank_of

from keima import KeimaError
from keima.base.files import path_digest
from keima.cluster import trainjob
from keima.cluster.kube import Kube
from keima.cluster.plan import plan
from keima.cluster.ticket import Ticket
from keima.stages.recipe import load_recipe
from keima.stages.table import find_stage

TASK = """
import sys, types
from keima.cluster.tasks import stage_task
artifact = types.SimpleNamespace(path=sys.argv[2], metadata={})
stage_task(sys.argv[1], "sl-policy", artifact, artifact)
"""


@pytest.fixture(scope="module")
def server(tmp_path_factory, program, trainer_crds):
    """It has been given every manifest, under strict validation."""
    with api_server(tmp_path_factory.mktemp("kubernetes"), program) as server:
        server.kubectl("create", "namespace", "kubeflow")
        server.kubectl(
            "label", "namespace", "kubeflow", "pod-security.kubernetes.io/warn=restricted"
        )
        server.kubectl("apply", "--validate=strict", "--warnings-as-errors", "-k", MANIFESTS)
        with pytest.MonkeyPatch.context() as patch:
            server.refusal_without_trainer = rehearsal_error(patch, server.pod_environment())
        for file in trainer_crds:
            content = file.read_bytes()
            crd = server.folder / "crd.yaml"
            crd.write_bytes(gzip.decompress(content) if file.suffix == ".gz" else content)
            server.kubectl("apply", "--server-side", "-f", crd)
        server.kubectl("wait", "--for=condition=Established", "crd", "--all")
        with pytest.MonkeyPatch.context() as patch:
            server.refusal_without_runtime = rehearsal_error(patch, server.pod_environment())
        server.kubectl("apply", "--validate=strict", "-k", MANIFESTS / "trainer")
        yield server


def paper_job(stage="sl-policy"):
    ticket = Ticket(code="0", remote="", tracking_uri="", image="cpu", gpu_image="cuda")
    recipe = load_recipe("paper")
    return trainjob.describe(ticket, recipe, find_stage(recipe, stage))


def enter_pod(monkeypatch, environment):
    for name, value in ({"KEIMA_VOLUME": tempfile.gettempdir()} | environment).items():
        monkeypatch.setenv(name, value)


def rehearsal_error(monkeypatch, environment):
    enter_pod(monkeypatch, environment)
    with pytest.raises(KeimaError) as refusal:
        trainjob.rehearse(paper_job())
    return str(refusal.value)


@pytest.mark.parametrize("stage", ["sl-policy", "rl-policy", "value"])
def test_the_server_takes_the_50_gpu_job_from_our_account(server, monkeypatch, stage):
    enter_pod(monkeypatch, server.pod_environment())
    job = paper_job(stage)
    trainjob.rehearse(job)
    assert server.jobs() == []
    Kube().create_job(job)
    (stored,) = server.jobs()
    server.kubectl("delete", "trainjob", "--all", "--namespace", "kubeflow")
    trainer = stored["spec"]["trainer"]
    assert trainer["numNodes"] * trainer["numProcPerNode"] == 50
    assert trainer["numNodes"] * int(trainer["resourcesPerNode"]["limits"]["nvidia.com/gpu"]) == 50
    assert trainer["image"] == "cuda"

    job["spec"]["trainer"]["numNode"] = 3
    with pytest.raises(KeimaError, match="unknown field"):
        Kube().create_job(job)


def test_what_a_cluster_lacks_is_named(server, monkeypatch):
    assert "has no Kubeflow Trainer v2" in server.refusal_without_trainer
    assert "has no TrainingRuntime `keima`" in server.refusal_without_runtime
    server.kubectl("create", "serviceaccount", "stranger", "--namespace", "kubeflow")
    stranger = server.pod_environment("stranger")
    assert "run as the service account `keima`" in rehearsal_error(monkeypatch, stranger)
    nowhere = server.kubeconfig("nowhere", "none", f"https://127.0.0.1:{free_port()}")
    assert "Cannot reach the Kubernetes API" in rehearsal_error(
        monkeypatch, {"KUBECONFIG": nowhere}
    )


class Run:
    """A planned run whose SL trains on two nodes, and whose ingest is done."""

    def __init__(self, smoke, folder, *overrides):
        settings = ["cluster.sl_policy.nodes=2", "resources.cores=1", "sl_policy.evaluate_every=10"]
        recipe = load_recipe("smoke", [*settings, *overrides])
        self.ticket = plan(recipe.model_dump_json(), "", "", "", "", "cpu", "cuda")
        shutil.copytree(smoke / "out/ingest", self.ticket.workspace / "out/ingest")
        self.artifact, self.output = folder / "artifact", self.ticket.workspace / "out/sl-policy"

    def launcher(self, **env):
        command = (sys.executable, "-c", TASK, self.ticket.model_dump_json(), self.artifact)
        return started(*command, env=env, stderr=subprocess.PIPE, text=True)

    def checkpoints(self):
        return list(self.ticket.workspace.glob("work/sl-policy-*/checkpoint.pt"))


@pytest.fixture
def controller(server, own_store, tmp_path, monkeypatch):
    (tmp_path / "volume").mkdir()
    enter_pod(monkeypatch, server.pod_environment() | {"KEIMA_VOLUME": str(tmp_path / "volume")})
    with Controller(server, tmp_path) as controller:
        yield controller


def test_a_launcher_that_is_killed_or_evicted_re_attaches(server, controller, smoke, tmp_path):
    run = Run(smoke, tmp_path, "sl_policy.steps=1000000")
    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "run", "uid": "1"}
    server.add_pod("launcher", ownerReferences=[owner | {"blockOwnerDeletion": True}])
    with run.launcher(KEIMA_POD="launcher") as launcher:
        assert "Created the TrainJob" in launcher.stderr.readline()
    assert server.jobs()[0]["metadata"]["ownerReferences"] == [owner]

    with run.launcher(KEIMA_POD="launcher") as launcher:
        assert "Re-attached" in launcher.stderr.readline()
        evicted = {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}
        server.call("PATCH", f"{PODS}/launcher/status", {"status": evicted})
        launcher.terminate()
        assert launcher.wait() == 128 + signal.SIGTERM

    with run.launcher() as launcher:
        assert "Re-attached" in launcher.stderr.readline()
        wait_for(run.checkpoints)
        launcher.terminate()
        assert launcher.wait() == 128 + signal.SIGTERM
    wait_for(lambda: not server.jobs())
    assert controller.jobs_started == 1
    assert "stopped after step" in controller.log()
    assert not run.output.exists()


def test_a_killed_rank_fails_the_task_and_the_retry_resumes(server, controller, smoke, tmp_path):
    run = Run(smoke, tmp_path, "sl_policy.steps=80")
    with run.launcher() as launcher:
        wait_for(run.checkpoints)
        rank_of(controller.nodes[1]).kill()
        killed = time.monotonic()
        last_line = launcher.stderr.read().splitlines()[-1]
        assert launcher.wait() == 2
    assert time.monotonic() - killed < 120  # a rank that hung would wait for half an hour
    assert "failed" in last_line
    assert "kubectl logs" in last_line
    assert len(server.jobs()) == 1
    assert not run.output.exists()

    with run.launcher() as launcher:
        assert launcher.wait() == 0
    assert controller.jobs_started == 2
    assert "resuming after step" in controller.log()
    assert path_digest(run.artifact) == path_digest(run.output)
    wait_for(lambda: not server.jobs())

    with run.launcher() as launcher:
        assert "done by an earlier task" in launcher.stderr.read()
    assert controller.jobs_started == 2


@pytest.mark.slow
def test_the_launcher_reports_the_ranks_own_line(controller, smoke, tmp_path):
    run = Run(smoke, tmp_path, "sl_policy={optimizer: sgd, learning_rate: 1.0e+38}")
    with run.launcher() as launcher:
        assert "failed: The loss is not finite" in launcher.stderr.read().splitlines()[-1]
        assert launcher.wait() == 2
