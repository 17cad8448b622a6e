"""The jobs that Keima leaves to kubectl: applying manifests, forwarding ports and copying files."""

import re
import shutil
import subprocess
import tarfile
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from keima.base.errors import KeimaError
from keima.pipeline.cluster.context import MOUNT
from keima.pipeline.cluster.kube import UnreachableError

MLFLOW = "keima-mlflow"
"""The name of the MLflow server's deployment and service. Its pod mounts the shared volume."""

# The files are unpacked beside the folder and then linked, so that no run reads half of one.
_UNPACK = (
    f"set -e; draft=$(mktemp -d {MOUNT}/.upload-XXXXXX); trap 'rm -rf \"$draft\"' EXIT; "
    'tar -x -C "$draft"; mkdir -p "$1"; cp -rlf "$draft/." "$1"'
)


@dataclass(frozen=True)
class Kubectl:
    """The program kubectl, for one namespace of a context. None is the current context."""

    context: str | None
    namespace: str

    def command(self, *arguments: str) -> list[str]:
        if not shutil.which("kubectl"):
            raise KeimaError("kubectl is not installed. Keima reaches a cluster through it.")
        context = [f"--context={self.context}"] if self.context else []
        return ["kubectl", *context, f"--namespace={self.namespace}", *arguments]

    def run(self, *arguments: str, given: str = "") -> str:
        """Run a command with the standard input `given`, and return its output."""
        done = subprocess.run(
            self.command(*arguments), input=given, capture_output=True, encoding="utf-8"
        )
        if done.returncode:
            raise KeimaError(f"`kubectl {arguments[0]}` failed: {' '.join(done.stderr.split())}")
        return done.stdout

    def upload(self, paths: Sequence[Path], folder: str) -> None:
        """Copy files, and the contents of folders, into a folder on the shared volume."""
        if PurePosixPath(folder).is_absolute() or {".."} & {*PurePosixPath(folder).parts}:
            raise KeimaError(f"Name a folder inside the volume, such as kgs, not {folder}.")
        sources = [each for p in paths for each in (sorted(p.iterdir()) if p.is_dir() else [p])]
        names = [source.resolve(strict=True) and source.name for source in sources]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise KeimaError(f"Two files are named {repeated[0]}. Upload them to two folders.")
        with (
            self._on_volume("sh", "-c", _UNPACK, "sh", f"{MOUNT}/{folder}") as (to_pod, _),
            tarfile.open(fileobj=to_pod, mode="w|", dereference=True) as archive,
        ):
            for source in sources:
                archive.add(source, source.name)

    @contextmanager
    def downloaded(self, folder: Path) -> Iterator[Path]:
        """Yield a temporary copy of a folder on the shared volume."""
        with tempfile.TemporaryDirectory() as scratch:
            with (
                self._on_volume("tar", "-c", "-C", str(folder), ".") as (_, from_pod),
                tarfile.open(fileobj=from_pod, mode="r|") as archive,
            ):
                archive.extractall(scratch, filter="data")
            yield Path(scratch)

    @contextmanager
    def _on_volume(self, *command: str) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        """Run a command in a pod that mounts the volume, and yield its input and its output."""
        pipe, arguments = subprocess.PIPE, ("exec", "--stdin", f"deployment/{MLFLOW}", "--")
        process = subprocess.Popen(
            self.command(*arguments, *command), stdin=pipe, stdout=pipe, stderr=pipe
        )
        assert process.stdin is not None
        assert process.stdout is not None
        is_whole = False
        try:
            with suppress(tarfile.ReadError, BrokenPipeError):  # kubectl has the cause
                yield process.stdin, process.stdout
                is_whole = True
            errors = process.communicate()[1].decode(errors="replace")
        finally:
            process.kill()
        if process.returncode or not is_whole:
            raise KeimaError(f"The copy to or from the volume failed: {' '.join(errors.split())}")


class Tunnel:
    """A local port that leads to a service in the cluster, by `kubectl port-forward`."""

    def __init__(self, kubectl: Kubectl, service: str, port: int, local_port: int = 0) -> None:
        self._kubectl, self._service, self._ports = kubectl, service, (local_port, port)
        self._process: subprocess.Popen[bytes] | None = None

    def address(self) -> str:
        """Return the service's local URL. The port is opened now if it is not open any more."""
        if self._process is None or self._process.poll() is not None:
            self._open()
        return f"http://127.0.0.1:{self._ports[0]}"

    def close(self) -> None:
        if self._process:
            self._process.terminate()
            self._process.wait()

    def _open(self) -> None:
        local_port, port = self._ports
        forward = ("port-forward", "--address=127.0.0.1", "--pod-running-timeout=10s")
        command = self._kubectl.command(*forward, f"service/{self._service}")
        with tempfile.TemporaryFile() as errors:
            self._process = process = subprocess.Popen(
                [*command, f"{local_port or ''}:{port}"], stdout=subprocess.PIPE, stderr=errors
            )
            assert process.stdout is not None
            if not (found := re.search(rb":(\d+) ->", process.stdout.readline())):
                process.communicate()
                errors.seek(0)
                cause = " ".join(errors.read().decode(errors="replace").split())[-300:]
                raise UnreachableError(f"Cannot reach the service {self._service} ({cause}).")
        self._ports = int(found[1]), port
        # kubectl prints a line for each connection, and would block once the pipe was full.
        threading.Thread(target=process.stdout.read, daemon=True).start()
