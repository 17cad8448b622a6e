"""Stand-ins for Kubeflow Trainer's controller and for a node, with processes for pods."""

import ssl
import subprocess
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlparse

from support.apiserver import JOBS, NODES, PODS
from support.commands import started
from support.nodes import trainer_variables


class _Logs(BaseHTTPRequestHandler):
    """What the API server asks a node for. Each line's number serves as its time."""

    def do_GET(self):
        address = urlparse(self.path)
        rank = int(address.path.split("/")[-2].rpartition("-")[2])
        lines = self.server.controller.log(rank).split("\n")[:-1]
        if "timestamps=true" in address.query:
            lines = [f"2000-01-01T00:00:00.{n + 1:09}Z {line}" for n, line in enumerate(lines)]
        self.send_response(200)
        self.end_headers()
        self.wfile.write("".join(f"{line}\n" for line in lines).encode())

    def log_message(self, *_):
        pass


class Controller:
    """Does what Trainer, the kubelets and the garbage collector would."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.nodes = []
        """Of the latest job."""
        self.jobs_started = 0
        self._job, self._stack, self._stop = None, ExitStack(), threading.Event()
        self._thread = threading.Thread(target=self._watch)

    def __enter__(self):
        logs = self._stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), _Logs))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self.server.certificate, self.server.certificate.with_suffix(".key"))
        logs.socket, logs.controller = tls.wrap_socket(logs.socket, server_side=True), self
        threading.Thread(target=logs.serve_forever).start()
        self._stack.callback(logs.shutdown)
        self.server.add_node(
            "here",
            addresses=[{"type": "InternalIP", "address": "127.0.0.1"}],
            daemonEndpoints={"kubeletEndpoint": {"Port": logs.server_port}},
        )
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()
        self._stack.close()
        self.server.call("DELETE", JOBS)
        self.server.call("DELETE", f"{PODS}?gracePeriodSeconds=0")
        self.server.call("DELETE", f"{NODES}/here")

    def log(self, rank=0):
        return (self.folder / f"node-{rank}.log").read_text()

    def has_pods(self):
        return self._job is not None

    def _watch(self):
        while not self._stop.wait(0.1):
            job = next(iter(self.server.jobs()), None)
            if self._job and (not job or job["metadata"]["uid"] != self._job["uid"]):
                self._collect(self._job["name"])
            elif job and not self._job:
                self._start(job)
            elif job and "status" not in job:
                self._report(job["metadata"]["name"])

    def _start(self, job):
        name, trainer = job["metadata"]["name"], job["spec"]["trainer"]
        given = {variable["name"]: variable["value"] for variable in trainer.get("env", [])}
        nodes = []
        for rank, own in enumerate(
            trainer_variables(trainer["numNodes"], trainer["numProcPerNode"])
        ):
            (last_words := self.folder / f"node-{rank}.end").write_text("")
            log = self._stack.enter_context((self.folder / f"node-{rank}.log").open("w"))
            self.server.add_pod(
                f"{name}-{rank}",
                node="here",
                labels={"jobset.sigs.k8s.io/jobset-name": name},
                annotations={"batch.kubernetes.io/job-completion-index": str(rank)},
            )
            self.server.call(
                "PATCH", f"{PODS}/{name}-{rank}/status", {"status": {"phase": "Running"}}
            )
            env = given | own | {"KEIMA_TERMINATION_LOG": str(last_words)}
            node = started(*trainer["command"], env=env, stdout=log, stderr=subprocess.STDOUT)
            nodes.append(self._stack.enter_context(node))
        self.nodes, self._job, self._ended = nodes, job["metadata"], []
        self.jobs_started += 1

    def _report(self, name):
        """No node is ended from here: each must notice for itself that another has died."""
        statuses = [node.poll() for node in self.nodes]
        self._ended += [n for n, s in enumerate(statuses) if s is not None and n not in self._ended]
        if None in statuses:
            return
        for rank, status in enumerate(statuses):
            message = (self.folder / f"node-{rank}.end").read_text() or self.log(rank)[-2048:]
            ended = {"exitCode": status, "reason": "Error", "message": message}
            ended["finishedAt"] = f"2000-01-01T00:00:0{self._ended.index(rank)}Z"
            container = {"name": "node", "state": {"terminated": ended}, "ready": False}
            container |= {"restartCount": 0, "image": "", "imageID": ""}
            patch = {"status": {"containerStatuses": [container]}}
            self.server.call("PATCH", f"{PODS}/{name}-{rank}/status", patch)
        condition = {
            "type": "Failed" if any(statuses) else "Complete",
            "status": "True",
            "reason": "Ended",
            "message": "the job has ended",
            "lastTransitionTime": "2000-01-01T00:00:00Z",
        }
        self.server.call("PATCH", f"{JOBS}/{name}/status", {"status": {"conditions": [condition]}})

    def _collect(self, name):
        for node in self.nodes:
            node.terminate()
        for node in self.nodes:
            node.wait()
        selector = f"labelSelector=jobset.sigs.k8s.io/jobset-name={name}"
        self.server.call("DELETE", f"{PODS}?{selector}&gracePeriodSeconds=0")
        self._job = None
