"""A process that imports torch, Lightning and MLflow once, and forks a copy for each stage.

Those imports take longer than a short stage's work. DVC still starts `keima stage`, which is the
server's client: it asks for a fork, waits for it, and exits with the fork's status. The server
imports no stage's module, so a stage runs the source as it is when the stage starts.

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
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from keima.base.process import KILLED, SUPERVISED, collect_garbage_rarely, keep_freed_memory

IS_SUPPORTED = sys.platform == "linux"
_ADDRESS = "KEIMA_FORK_SERVER"
_STREAMS = (1, 2)  # standard output and standard error
_STARTED = b"+"
_STOPPING = (signal.SIGINT, signal.SIGTERM)
_PR_SET_PDEATHSIG = 1  # the request of prctl for a signal when the parent dies


@contextmanager
def serving(variables: dict[str, str]) -> Iterator[dict[str, str]]:
    """Run a server for the `with` block, with `variables` added to its environment.

    Yield those variables, with `KEIMA_FORK_SERVER`, which is the server's address.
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

    The server first imports `libraries`. Nothing runs and None is returned if there is no server,
    or if this process has already imported torch, which may have given it a hold on a GPU.
    """
    if not (address := os.environ.pop(_ADDRESS, None)) or "torch" in sys.modules:
        return None
    # This process reports to the supervisor, so the fork must not.
    environment = {name: value for name, value in os.environ.items() if name != SUPERVISED}
    request = {"argv": sys.argv, "folder": str(Path.cwd()), "env": environment, "import": libraries}
    with socket.socket(socket.AF_UNIX) as server:
        try:
            server.connect(bytes.fromhex(address))
            if not _is_own_user(server):
                return None
            socket.send_fds(server, [b" "], _STREAMS)  # descriptors can only travel with a byte
            server.sendall(json.dumps(request).encode() + b"\n")
            if server.recv(1) != _STARTED:
                return None
        except ConnectionError:
            return None
        return _wait(server)


def _wait(server: socket.socket) -> int:
    """Return the exit status of the fork that the server has started, and pass SIGTERM on to it."""
    received = []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        if number == signal.SIGTERM:  # Ctrl-C reaches the whole process group by itself
            with suppress(OSError):  # the fork has just ended
                server.send(bytes([number]))

    previous = {number: signal.signal(number, stop) for number in _STOPPING}
    status = KILLED
    with suppress(ConnectionError):
        status = int.from_bytes(server.recv(1) or bytes([KILLED]))
    for number, handler in previous.items():
        signal.signal(number, handler)
    # A signal that came too late for the fork must still keep DVC from starting the next stage.
    return status or (128 + received[0] if received else 0)


def _serve(listener: socket.socket) -> dict[str, Any]:
    """Fork for one client at a time, and exit when standard input closes.

    The function returns only in a fork, with the request that the fork is to run.
    """
    set_by_libraries: dict[str, str] = {}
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
            os.environ.update(set_by_libraries | request["env"])
            for name in request["import"]:
                importlib.import_module(name)
            set_by_libraries |= dict(os.environ.items() - request["env"].items())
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
    """Wait for a fork, and send the client its exit status.

    Meanwhile the fork gets the signals that the client sends, and is killed if the client dies.
    """
    for number in _STOPPING:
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
    for number in _STOPPING:
        signal.signal(number, signal.SIG_DFL)
    client.send(bytes([status if status >= 0 else KILLED]))


def _is_own_user(connection: socket.socket) -> bool:
    """Return whether this user runs the other end. Anyone can connect to an abstract address."""
    credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
    return bool(struct.unpack("iII", credentials)[1] == os.geteuid())


def main() -> None:
    collect_garbage_rarely()
    keep_freed_memory()
    # The only other threads are those of the libraries' allocators and pools, which expect a fork.
    warnings.filterwarnings("ignore", ".* is multi-threaded, use of fork", DeprecationWarning)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with socket.socket(fileno=int(sys.argv[1])) as listener:
        request = _serve(listener)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    os.chdir(request["folder"])
    sys.argv = request["argv"]
    runpy.run_module("keima", run_name="__main__")


if __name__ == "__main__":
    main()
