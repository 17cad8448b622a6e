"""Connecting to a Ray cluster, or starting one that stays on this machine."""

import logging
import math
import os
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from typing import Any
from urllib.parse import urlsplit

from keima.base.errors import KeimaError

LOCAL = "local"

_STORE_BYTES = 200 << 20  # Ray's object store holds only the model weights


def check_cluster(address: str) -> None:
    if not find_spec("ray"):
        raise KeimaError("cluster= needs Ray. Install it: pip install 'keima[distributed]'")
    if address != LOCAL:
        _host_and_port(address)


def connect(address: str, gpus: float) -> None:
    """Join the Ray cluster at `address`.

    If the address is `local`, start a cluster on this machine instead, with `gpus` GPUs.
    """
    if _connected(address, math.ceil(gpus) if address == LOCAL else 0) is None:
        raise KeimaError("The players name different clusters. Name one for all.")


@cache
def _connected(address: str, gpus: int) -> str | None:
    quiet: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if address == LOCAL or _host_and_port(address)[0] in ("127.0.0.1", "localhost"):
        stay_on_loopback()

    import ray

    if ray.is_initialized():
        return None
    if address == LOCAL:
        os.environ |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
        os.environ |= {"RAY_worker_niceness": "0"}  # else other programs could starve the workers
        resources: dict[str, Any] = {
            "num_cpus": 0,
            "num_gpus": gpus,
            "object_store_memory": _STORE_BYTES,
        }
        with no_usage_statistics():
            ray.init(LOCAL, include_dashboard=False, **resources, **quiet)
        return address
    try:
        # Test the address first, since Ray would keep retrying for a long time.
        socket.create_connection(_host_and_port(address), timeout=5).close()
        ray.init(address, **quiet)
    except (OSError, RuntimeError, ray.exceptions.RayError) as error:
        cause = " ".join(str(error).split())[:200]
        raise KeimaError(f"Cannot join the Ray cluster at {address}: {cause}.") from None
    return address


def stay_on_loopback() -> None:
    """Keep Ray on the loopback address, and turn off its usage statistics.

    Call this before importing Ray, which would otherwise replace 127.0.0.1 with the machine's
    external address.
    """
    os.environ |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}


@contextmanager
def no_usage_statistics() -> Iterator[None]:
    """Within this context, Ray starts a cluster without its process for usage statistics.

    Even when the statistics are off, that process queries the cloud providers' metadata addresses
    to learn where it runs, and Ray has no option to prevent it. This function therefore patches the
    private method of Ray that starts the process. If a release of Ray renames the method, the patch
    fails before anything starts.
    """
    from unittest.mock import patch  # slow to import

    with patch("ray._private.node.Node.start_api_server"):
        yield


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(address if address.startswith("ray://") else f"//{address}")
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise KeimaError(
        f"Cannot read the cluster {address!r}. Write local, HOST:PORT or ray://HOST:PORT."
    )
