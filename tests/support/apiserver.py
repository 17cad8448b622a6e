"""A real kube-apiserver on loopback, and a stand-in for the controllers that it lacks."""

import json
import secrets
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import requests

from support.commands import free_port, run, started, wait_for
from support.nodes import trainer_variables

MANIFESTS = Path(__file__).parents[2] / "pipelines/manifests"
JOBS = "apis/trainer.kubeflow.org/v1alpha1/namespaces/kubeflow/trainjobs"
PODS = "api/v1/namespaces/kubeflow/pods"


class ApiServer:
    def __init__(self, folder):
        self.folder, self.port, self.token = folder, free_port(), secrets.token_hex()
        self.url, self.certificate = f"https://127.0.0.1:{self.port}", folder / "apiserver.crt"

    def kubeconfig(self, name, token, url=None):
        cluster = {"server": url or self.url, "certificate-authority": str(self.certificate)}
        content = {
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        (self.folder / name).write_text(json.dumps(content))
        return str(self.folder / name)

    def kubectl(self, *arguments):
        options = ("--kubeconfig", self.kubeconfig("admin", self.token))
        return run("kubectl", *options, "--cache-dir", self.folder / "cache", *arguments).stdout

    def pod_environment(self, account="keima", namespace="kubeflow"):
        token = self.kubectl("create", "token", account, "--namespace", namespace).strip()
        return {"KUBECONFIG": self.kubeconfig(account, token), "KEIMA_NAMESPACE": namespace}

    def call(self, method, path, body=None):
        """As the administrator."""
        kind = "merge-patch+json" if method == "PATCH" else "json"
        reply = requests.request(
            method,
            f"{self.url}/{path}",
            data=body and json.dumps(body),
            headers={
                "Authorization": f"Bearer {self.token}",
                "Content-Type": f"application/{kind}",
            },
            verify=self.certificate,
            timeout=30,
        )
        assert reply.ok, reply.text
        return reply.json() if reply.text != "ok" else True

    def add_pod(self, name, **metadata):
        spec = {"serviceAccountName": "keima", "containers": [{"name": "node", "image": "none"}]}
        self.call("POST", PODS, {"metadata": {"name": name, **metadata}, "spec": spec})

    def jobs(self):
        return self.call("GET", JOBS)["items"]

    def is_ready(self):
        with suppress(OSError, AssertionError):
            return self.call("GET", "readyz")


@contextmanager
def api_server(folder, program):
    for name in ("etcd", "kube-apiserver", "kubectl", "openssl"):
        program(name)
    server, key = ApiServer(folder), folder / "accounts.key"
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    run("openssl", "genrsa", "-out", key, "2048")
    (folder / "tokens.csv").write_text(f"{server.token},admin,admin,system:masters\n")
    etcd = {
        "data-dir": folder / "etcd",
        "listen-client-urls": clients,
        "advertise-client-urls": clients,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
    }
    apiserver = {
        "etcd-servers": clients,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "endpoint-reconciler-type": "none",
        "secure-port": server.port,
        "cert-dir": folder,
        "service-account-issuer": server.url,
        "service-account-key-file": key,
        "service-account-signing-key-file": key,
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    with ExitStack() as stack:
        for name, flags in (("etcd", etcd), ("kube-apiserver", apiserver)):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            options = (f"--{flag}={value}" for flag, value in flags.items())
            stack.enter_context(started(name, *options, stdout=log, stderr=subprocess.STDOUT))
        wait_for(server.is_ready)
        yield server


class Controller:
    """Does what Trainer, the kubelets and the garbage collector would, with processes for pods."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.nodes = []
        """Of the latest job."""
        self.jobs_started = 0
        self._uid, self._processes, self._stop = None, ExitStack(), threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._processes.close()
        for job in self.server.jobs():
            self.server.call("DELETE", f"{JOBS}/{job['metadata']['name']}")
            self._collect(job)

    def log(self, rank=0):
        return (self.folder / f"node-{rank}.log").read_text()

    def _watch(self):
        while not self._stop.wait(0.1):
            for job in self.server.jobs():
                if "deletionTimestamp" in job["metadata"]:
                    self._collect(job)
                elif job["metadata"]["uid"] != self._uid:
                    self._start(job)
                elif "status" not in job:
                    self._report(job["metadata"]["name"])

    def _start(self, job):
        name, trainer = job["metadata"]["name"], job["spec"]["trainer"]
        given = {variable["name"]: variable["value"] for variable in trainer.get("env", [])}
        nodes = []
        for rank, own in enumerate(
            trainer_variables(trainer["numNodes"], trainer["numProcPerNode"])
        ):
            self.server.add_pod(f"{name}-{rank}", labels={"jobset.sigs.k8s.io/jobset-name": name})
            (last_words := self.folder / f"node-{rank}.end").write_text("")
            log = self._processes.enter_context((self.folder / f"node-{rank}.log").open("w"))
            env = given | own | {"KEIMA_TERMINATION_LOG": str(last_words)}
            node = started(*trainer["command"], env=env, stdout=log, stderr=subprocess.STDOUT)
            nodes.append(self._processes.enter_context(node))
        self.nodes, self._uid = nodes, job["metadata"]["uid"]
        self.jobs_started += 1

    def _report(self, name):
        """No node is ended from here: each must notice for itself that another has died."""
        statuses = [node.poll() for node in self.nodes]
        if None in statuses:
            return
        for rank, status in enumerate(statuses):
            message = (self.folder / f"node-{rank}.end").read_text() or self.log(rank)[-2048:]
            state = {"terminated": {"exitCode": status, "reason": "Error", "message": message}}
            container = {"name": "node", "state": state, "ready": False, "restartCount": 0}
            patch = {"status": {"containerStatuses": [container | {"image": "", "imageID": ""}]}}
            self.server.call("PATCH", f"{PODS}/{name}-{rank}/status", patch)
        condition = {
            "type": "Failed" if any(statuses) else "Complete",
            "status": "True",
            "reason": "Ended",
            "message": "the job has ended",
            "lastTransitionTime": "2000-01-01T00:00:00Z",
        }
        self.server.call("PATCH", f"{JOBS}/{name}/status", {"status": {"conditions": [condition]}})

    def _collect(self, job):
        name = job["metadata"]["name"]
        for node in self.nodes:
            node.terminate()
        for node in self.nodes:
            node.wait()
        self.server.call("DELETE", f"{PODS}?labelSelector=jobset.sigs.k8s.io/jobset-name={name}")
        if job["metadata"].get("finalizers"):
            self.server.call("PATCH", f"{JOBS}/{name}", {"metadata": {"finalizers": None}})
