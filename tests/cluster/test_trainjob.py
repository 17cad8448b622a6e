import functools
import json
import re
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager

import pytest
from support.apiserver import JOBS, MANIFESTS, PODS, api_server
from support.commands import free_port, started, wait_for
from support.kfp_spec import CHECKOUT
from support.nodes import rank_of
from support.trainer import Controller
from support.volume import plan_run

from keima import KeimaError
from keima.base.files import path_digest
from keima.pipeline.cluster import launcher, trainjob
from keima.pipeline.cluster.context import RunContext
from keima.pipeline.cluster.kube import Kube
from keima.pipeline.cluster.retries import TransientError
from keima.stages.recipe import load_recipe
from keima.stages.table import find_stage

TASK = """
import sys, types
from keima.pipeline.cluster.run_log import marked_task
from keima.pipeline.cluster.tasks import stage_task
ingest = types.SimpleNamespace(metadata={"digest": sys.argv[1]})
artifact = types.SimpleNamespace(path=sys.argv[2], metadata={})
with marked_task("task"):
    stage_task("sl-policy", [ingest], artifact, artifact)
"""
LAUNCHER = """
import json, sys
from keima.pipeline.cluster import launcher
launcher.run(json.loads(sys.argv[1]), "sl-policy", start_minutes=10)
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
            server.refusal_without_trainer = dry_run_error(patch, server.pod_environment())
        server.install_crds(trainer_crds)
        with pytest.MonkeyPatch.context() as patch, refusing_jobs(server):
            server.refusal_without_runtime = dry_run_error(patch, server.pod_environment())
        server.kubectl("apply", "--validate=strict", "-k", MANIFESTS / "trainer")
        yield server


@contextmanager
def refusing_jobs(server):
    """As Trainer's webhook does while their runtime is missing."""

    def is_refused():
        try:
            return not server.call("POST", f"{JOBS}?dryRun=All", paper_job())
        except AssertionError as refusal:
            return "ValidatingAdmissionPolicy" in str(refusal)

    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": "webhook"}}
    rule = {"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"]}
    policy = {"matchConstraints": {"resourceRules": [rule | {"resources": ["trainjobs"]}]}}
    policy |= {"validations": [{"expression": "false"}]}
    binding = {"policyName": "webhook", "validationActions": ["Deny"]}
    server.apply(
        head | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
        head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
    )
    with pytest.MonkeyPatch.context() as patch:
        enter_pod(patch, {})
        wait_for(is_refused)
        yield
        server.kubectl("delete", "validatingadmissionpolicybinding", "webhook")
        wait_for(lambda: not is_refused())


def paper_job(stage="sl-policy"):
    context = RunContext(code="0", remote="", tracking_uri="", image="cpu", gpu_image="cuda")
    recipe = load_recipe("paper")
    return trainjob.describe(context, recipe, find_stage(recipe, stage))


def enter_pod(monkeypatch, environment):
    for name, value in ({"KEIMA_VOLUME": tempfile.gettempdir()} | environment).items():
        monkeypatch.setenv(name, value)


def dry_run_error(monkeypatch, environment):
    enter_pod(monkeypatch, environment)
    with pytest.raises(KeimaError) as refusal:
        trainjob.dry_run(paper_job())
    return str(refusal.value)


@pytest.mark.parametrize("stage", ["sl-policy", "rl-policy", "value"])
def test_the_server_takes_the_50_gpu_job_from_our_account(server, monkeypatch, stage):
    enter_pod(monkeypatch, server.pod_environment())
    job = paper_job(stage)
    trainjob.dry_run(job)
    assert server.jobs() == []
    Kube.in_pod().create("trainjobs", job)
    (stored,) = server.jobs()
    server.kubectl("delete", "trainjob", "--all", "--namespace", "kubeflow")
    trainer = stored["spec"]["trainer"]
    assert trainer["numNodes"] * trainer["numProcPerNode"] == 50
    assert trainer["numNodes"] * int(trainer["resourcesPerNode"]["limits"]["nvidia.com/gpu"]) == 50
    assert trainer["image"] == "cuda"

    job["spec"]["trainer"]["numNode"] = 3
    with pytest.raises(KeimaError, match="unknown field"):
        Kube.in_pod().create("trainjobs", job)


def test_what_a_cluster_lacks_is_named(server, monkeypatch):
    assert "has no Kubeflow Trainer v2" in server.refusal_without_trainer
    assert "has no TrainingRuntime `keima`" in server.refusal_without_runtime
    server.kubectl("create", "serviceaccount", "stranger", "--namespace", "kubeflow")
    stranger = server.pod_environment("stranger")
    assert "run as the service account `keima`" in dry_run_error(monkeypatch, stranger)
    nowhere = server.kubeconfig("nowhere", "none", f"https://127.0.0.1:{free_port()}")
    assert "Cannot reach the Kubernetes API" in dry_run_error(monkeypatch, {"KUBECONFIG": nowhere})


@pytest.fixture
def follow(server, monkeypatch):
    """The launcher in this process, with no controller."""
    enter_pod(monkeypatch, server.pod_environment())
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    yield functools.partial(launcher.run, kind="sl-policy")
    server.call("DELETE", JOBS)
    server.call("DELETE", PODS)


def test_a_job_that_gets_no_pods_shows_its_warnings_and_is_given_up(server, follow, capsys):
    job = paper_job()
    for number, (owner, kind) in enumerate(
        [
            (f"{job['metadata']['name']}-node-0", "Warning"),
            ("another", "Warning"),
            (job["metadata"]["name"], "Normal"),
        ]
    ):
        event = {"metadata": {"name": f"event-{number}"}, "type": kind, "reason": "FailedCreate"}
        event |= {"involvedObject": {"name": owner, "namespace": "kubeflow"}}
        server.call(
            "POST", "api/v1/namespaces/kubeflow/events", event | {"message": f"quota {number}"}
        )
    with pytest.raises(KeimaError, match=r"its 10 pods in 0.02 minutes.*FailedCreate: quota 0"):
        follow(job, start_minutes=0.02)
    assert re.findall(r"is waiting: (.*)", capsys.readouterr().err) == ["FailedCreate: quota 0"]
    assert server.jobs() == []  # a foreground deletion would leave it, with a finalizer


def test_the_wait_for_an_earlier_jobs_pods_is_bounded(server, follow, monkeypatch):
    job = paper_job()
    server.add_pod("stuck", labels={"jobset.sigs.k8s.io/jobset-name": job["metadata"]["name"]})
    monkeypatch.setattr(launcher, "_DELETION_SECONDS", 0.5)
    with pytest.raises(KeimaError, match="pod/stuck of an earlier try is still there"):
        follow(job, start_minutes=1)
    assert server.jobs() == []


def test_a_pod_that_is_stuck_on_a_lost_node_does_not_hold_the_run(server, follow, monkeypatch):
    job = paper_job()
    name = job["metadata"]["name"]
    server.call("POST", JOBS, job)
    server.add_pod("stuck", node="lost", labels={"jobset.sigs.k8s.io/jobset-name": name})
    server.call("DELETE", f"{PODS}/stuck")  # with no kubelet to confirm it, the pod stays
    for limit in ("_STUCK_SECONDS", "_DELETION_SECONDS"):
        monkeypatch.setattr(launcher, limit, 1.1)
    with pytest.raises(TransientError, match="One of its pods was lost"):
        follow(job, start_minutes=1)
    with pytest.raises(KeimaError, match="did not get its 10 pods"):  # so a new job was made
        follow(job, start_minutes=0.03)
    server.call("DELETE", f"{PODS}/stuck?gracePeriodSeconds=0")


def test_the_docs_command_makes_a_token_with_kfps_audience(server):
    docs = (CHECKOUT / "docs/kubernetes.md").read_text()
    command = re.search(r"KFP_TOKEN=\$\(kubectl (.+)\)", docs)[1].replace("$NAMESPACE", "kubeflow")
    server.kubectl("create", "serviceaccount", "default-editor", "--namespace", "kubeflow")
    spec = {"token": server.kubectl(*shlex.split(command)).strip()}
    review = {"spec": spec | {"audiences": ["pipelines.kubeflow.org"]}}
    answer = server.call("POST", "apis/authentication.k8s.io/v1/tokenreviews", review)
    assert answer["status"]["authenticated"]


class Run:
    """A planned run whose SL trains on two nodes, and whose ingest is done."""

    def __init__(self, smoke, folder, *overrides):
        settings = ["cluster.sl_policy.nodes=2", "resources.cores=1", "sl_policy.evaluate_every=10"]
        recipe = load_recipe("smoke", [*settings, *overrides])
        self.context = plan_run(recipe)
        shutil.copytree(smoke / "out/ingest", self.context.workspace / "out/ingest")
        self.artifact, self.output = folder / "artifact", self.context.workspace / "out/sl-policy"

    def launcher(self):
        games = path_digest(self.context.workspace / "out/ingest")
        command = (sys.executable, "-c", TASK, games, self.artifact)
        return started(*command, stderr=subprocess.PIPE, text=True)

    def checkpoints(self):
        return list(self.context.workspace.glob("work/sl-policy-*/checkpoint.pt"))


@pytest.fixture
def controller(server, own_store, tmp_path, monkeypatch):
    (tmp_path / "volume").mkdir()
    enter_pod(monkeypatch, server.pod_environment() | {"KEIMA_VOLUME": str(tmp_path / "volume")})
    with Controller(server, tmp_path) as controller:
        yield controller


def shell_job(script):
    """A job whose two nodes run a shell script in place of torchrun."""
    job = paper_job()
    job["spec"]["trainer"] |= {"numNodes": 2, "command": ["sh", "-c", script]}
    return job


def test_a_launcher_that_is_killed_or_evicted_re_attaches(server, controller):
    def launch(**env):
        command = (sys.executable, "-c", LAUNCHER, json.dumps(shell_job("exec sleep 600")))
        return started(*command, env=env, stderr=subprocess.PIPE, text=True)

    owner = {"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "name": "run", "uid": "1"}
    server.add_pod("launcher", ownerReferences=[owner | {"blockOwnerDeletion": True}])
    with launch(KEIMA_POD="launcher") as launcher:
        assert "Created the TrainJob" in launcher.stderr.readline()
    assert server.jobs()[0]["metadata"]["ownerReferences"] == [owner]

    server.add_pod("retry", ownerReferences=[owner | {"name": "second", "uid": "2"}])
    with launch(KEIMA_POD="retry") as launcher:
        assert "Re-attached" in launcher.stderr.readline()
        assert [each["name"] for each in server.jobs()[0]["metadata"]["ownerReferences"]] == [
            "second"
        ]
        evicted = {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}
        server.call("PATCH", f"{PODS}/retry/status", {"status": evicted})
        launcher.terminate()
        assert launcher.wait() == 128 + signal.SIGTERM

    with launch() as launcher:
        assert "Re-attached" in launcher.stderr.readline()
        wait_for(controller.has_pods)
        launcher.terminate()
        assert launcher.wait() == 128 + signal.SIGTERM
    assert server.jobs() == []
    wait_for(lambda: not controller.has_pods())
    assert controller.jobs_started == 1


def test_a_failed_nodes_log_is_copied_and_the_retry_replaces_the_job(
    server, controller, follow, capsys
):
    with pytest.raises(TransientError, match=r"failed. \S+-1 ended with status 1"):
        follow(shell_job("echo node $PET_NODE_RANK; exit $PET_NODE_RANK"), start_minutes=10)
    before, _, after = capsys.readouterr().err.partition("The end of the log of")
    assert before.splitlines()[1:] == ["node 0"]
    assert after.splitlines()[1:] == ["  node 1"]
    assert len(server.jobs()) == 1

    follow(shell_job("true"), start_minutes=10)
    assert (controller.jobs_started, server.jobs()) == (2, [])


@pytest.mark.slow
def test_the_ranks_of_a_cancelled_run_save(server, controller, smoke, tmp_path):
    run = Run(smoke, tmp_path, "sl_policy.steps=1000000")
    with run.launcher() as launcher:
        wait_for(run.checkpoints)
        launcher.terminate()
        assert launcher.wait() == 128 + signal.SIGTERM
    assert server.jobs() == []
    wait_for(lambda: not controller.has_pods())
    assert "stopped after step" in controller.log()
    assert not run.output.exists()


@pytest.mark.slow
@pytest.mark.ci
def test_the_launcher_replaces_a_job_whose_rank_is_killed(server, controller, smoke, tmp_path):
    run = Run(smoke, tmp_path, "sl_policy.steps=80")
    with run.launcher() as launcher:
        wait_for(run.checkpoints)
        rank_of(controller.nodes[1]).kill()
        log = launcher.stderr.read()
        assert launcher.wait() == 0
    failed, _, resumed = log.partition("This is retry 1 of 3.")
    assert re.search(r"failed. \S+-1 ended with status", failed.splitlines()[-1])
    assert failed.splitlines().count("sl-policy") == 1  # rank 0's first line
    assert "SIGKILL" in failed.partition("The end of the log of")[2]
    assert "resuming after step" in resumed
    assert controller.jobs_started == 2
    assert path_digest(run.artifact) == path_digest(run.output)
    wait_for(lambda: not server.jobs())

    with run.launcher() as launcher:
        assert "done by an earlier task" in launcher.stderr.read()
    assert controller.jobs_started == 2


@pytest.mark.slow
def test_the_launcher_reports_the_ranks_own_line(controller, smoke, tmp_path):
    run = Run(smoke, tmp_path, "sl_policy={optimizer: sgd, learning_rate: 1.0e+38}")
    with run.launcher() as launcher:
        assert "failed. The loss is not finite" in launcher.stderr.read().splitlines()[-2]
        assert launcher.wait() == 2
    assert controller.jobs_started == 1
