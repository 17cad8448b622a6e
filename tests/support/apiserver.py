"""A real control plane on loopback. Its nodes are only objects: no kubelet runs."""

import gzip
import json
import secrets
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import requests

from support.commands import free_port, run, started, wait_for

MANIFESTS = Path(__file__).parents[2] / "pipelines/manifests"
JOBS = "apis/trainer.kubeflow.org/v1alpha1/namespaces/kubeflow/trainjobs"
NODES = "api/v1/nodes"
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

    def add_pod(self, name, node=None, **metadata):
        spec = {"serviceAccountName": "keima", "containers": [{"name": "node", "image": "none"}]}
        spec |= {"nodeName": node}
        self.call("POST", PODS, {"metadata": {"name": name, **metadata}, "spec": spec})

    def add_node(self, name, labels=None, taints=(), gpus=0, **status):
        room = {"cpu": "96", "memory": "768Gi", "pods": "110", "nvidia.com/gpu": str(gpus)}
        status |= {"allocatable": room, "capacity": room}
        status |= {"conditions": [{"type": "Ready", "status": "True"}]}
        self.call("POST", NODES, {"metadata": {"name": name, "labels": labels}, "status": status})
        # This also takes off the taint that a new node has until its kubelet reports.
        self.call("PATCH", f"{NODES}/{name}", {"spec": {"taints": list(taints)}})

    def apply(self, *manifests):
        (self.folder / "apply.json").write_text("\n".join(map(json.dumps, manifests)))
        self.kubectl("apply", "--namespace=kubeflow", "-f", self.folder / "apply.json")

    def install_crds(self, files):
        for file in files:
            content, crd = file.read_bytes(), self.folder / "crd.yaml"
            crd.write_bytes(gzip.decompress(content) if file.suffix == ".gz" else content)
            self.kubectl("apply", "--server-side", "-f", crd)
        wait_for(self._are_crds_established)

    def _are_crds_established(self):
        """`kubectl wait` fails on one that has no conditions yet."""
        crds = self.call("GET", "apis/apiextensions.k8s.io/v1/customresourcedefinitions")["items"]
        conditions = (crd["status"].get("conditions") or [] for crd in crds)
        return all(
            ("Established", "True") in [(c["type"], c["status"]) for c in own] for own in conditions
        )

    def admin_environment(self):
        return {"KUBECONFIG": self.kubeconfig("admin", self.token)}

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
        "kubelet-preferred-address-types": "InternalIP",
        "service-cluster-ip-range": "10.0.0.0/24",
    }
    with ExitStack() as stack:
        for name, flags in (("etcd", etcd), ("kube-apiserver", apiserver)):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            options = (f"--{flag}={value}" for flag, value in flags.items())
            stack.enter_context(started(name, *options, stdout=log, stderr=subprocess.STDOUT))
        wait_for(server.is_ready)
        yield server


@contextmanager
def scheduler(server, program):
    """With the controllers that make a Job's pods, count quotas and collect garbage."""
    common = [f"--kubeconfig={server.kubeconfig('control', server.token)}", "--secure-port=0"]
    common += ["--leader-elect=false", "--kube-api-qps=500", "--kube-api-burst=500"]
    controllers = "job,resourcequota,garbagecollector,deployment,replicaset,statefulset"
    with (
        (server.folder / "control.log").open("w") as log,
        started(program("kube-scheduler"), *common, stdout=log, stderr=log),
        started(
            program("kube-controller-manager"),
            *common,
            f"--controllers={controllers}",
            "--resource-quota-sync-period=3s",  # by default, a wrong count stands for five minutes
            stdout=log,
            stderr=log,
        ),
    ):
        yield
