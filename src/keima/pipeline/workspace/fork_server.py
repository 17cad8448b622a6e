"""A process that imports torch, Lightning and MLflow once, and forks a copy for each stage.

Those imports take longer than a short stage's work. DVC still starts `keima stage`, which asks the
server to run it, passes on its signals, and exits with its status. The server imports none of the
stages' own code, so a stage runs the source as it is when the stage starts.

Only Linux has a server, because macOS's system libraries do not survive a fork.
"""

import ctypes
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from keima.base.process import SUPERVISED, collect_garbage_rarely, keep_freed_memory

IS_SUPPORTED = sys.platform == "linux"
_ADDRESS = "KEIMA_FORK_SERVER"
_STREAMS = (1, 2)  # standard output and standard error
_STARTED = b"+"
_PR_SET_PDEATHSIG = 1  # the request of prctl for a signal when the parent dies


@contextmanager
def serving(variables: dict[str, str]) -> Iterator[dict[str, str]]:
    """Run a server for the `with` block, with `variables` added to its environment.

    Yield those variables, and one more by which a stage finds the server.
    """
    if not IS_SUPPORTED:
        yield variables
        return
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("")  # the kernel chooses an abstract address, which leaves no file behind
        listener.listen()
        address, descriptor = listener.getsockname().hex(), listener.fileno()
        command = [sys.executable, "-P", "-m", __name__, str(descriptor)]
        server = subprocess.Popen(
            command, env=os.environ | variables, stdin=subprocess.PIPE, pass_fds=[descriptor]
        )
    with server:  # it stops when its standard input closes, as it does if this process is killed
        yield variables | {_ADDRESS: address}


def run_forked(libraries: Sequence[str]) -> int | None:
    """Run this process's `keima` command in a fork of the server, and return its exit status.

    The server first imports `libraries`. If there is no server, nothing runs and None is returned.
    """
    if not (address := os.environ.pop(_ADDRESS, None)):
        return None
    environment = {name: value for name, value in os.environ.items() if name != SUPERVISED}
    request = {"argv": sys.argv, "folder": str(Path.cwd()), "env": environment, "import": libraries}
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(bytes.fromhex(address))
            if not _is_own_user(server):
                return None
            socket.send_fds(server, [_STARTED], _STREAMS)
            server.sendall(json.dumps(request).encode() + b"\n")
            if server.recv(1) != _STARTED:
                return None
        except ConnectionError:
            return None

        def pass_on(number: int, _frame: object) -> None:
            with suppress(OSError):  # the stage has just ended
                server.send(bytes([number]))

        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole process group
        signal.signal(signal.SIGTERM, pass_on)
        with suppress(ConnectionError):
            if status := server.recv(1):
                return status[0]
    return 128 + signal.SIGKILL


def _serve(listener: socket.socket) -> dict[str, Any]:
    """Fork for one request at a time. This returns only in a fork, with the request to run."""
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client, suppress(ConnectionError):
            if not _is_own_user(client):
                continue
            streams = socket.recv_fds(client, 1, len(_STREAMS))[1]
            with client.makefile("rb") as lines:
                if not (line := lines.readline()).endswith(b"\n"):
                    continue
            request: dict[str, Any] = json.loads(line)
            os.environ.clear()
            os.environ.update(request["env"])  # libraries read it as they are imported
            for name in request["import"]:
                importlib.import_module(name)
            gc.freeze()  # so that a fork's collections do not copy the libraries' pages
            if not (fork := os.fork()):
                for stream, own in zip(streams, _STREAMS, strict=True):
                    os.dup2(stream, own)
                ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
                return request
            for stream in streams:
                os.close(stream)
            _attend(fork, client)
    os._exit(0)  # unloading the libraries would take half a second


def _attend(fork: int, client: socket.socket) -> None:
    """Pass a client's signals on to its fork, kill it if the client dies, and report its status."""
    stopping = (signal.SIGINT, signal.SIGTERM)
    for number in stopping:
        signal.signal(number, signal.SIG_IGN)

    def pass_on() -> None:
        with suppress(ConnectionError):
            client.send(_STARTED)
            while number := client.recv(1):
                os.kill(fork, number[0])
        os.kill(fork, signal.SIGKILL)

    (thread := threading.Thread(target=pass_on)).start()
    # The fork stays a zombie until the thread has ended, so that no other process gets its id.
    os.waitid(os.P_PID, fork, os.WEXITED | os.WNOWAIT)
    client.shutdown(socket.SHUT_RD)
    thread.join()
    status = os.waitstatus_to_exitcode(os.waitpid(fork, 0)[1])
    for number in stopping:
        signal.signal(number, signal.SIG_DFL)
    client.send(bytes([status if status >= 0 else 128 - status]))


def _is_own_user(connection: socket.socket) -> bool:
    """Return whether this user runs the other end. Anyone can connect to an abstract address."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return bool(struct.unpack("iII", credentials)[1] == os.geteuid())


def main() -> None:
    collect_garbage_rarely()
    keep_freed_memory()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        request = _serve(listener)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(request["folder"])
    sys.argv = request["argv"]
    runpy.run_module("keima", run_name="__main__")


if __name__ == "__main__":
    main()
