"""A Ray cluster of a head and worker nodes, all on loopback."""

import os
from contextlib import contextmanager

import numpy as np
import psutil

from keima.players.engine.ray_cluster import no_usage_statistics, stay_on_loopback


@contextmanager
def ray_cluster(*cores):
    """With a worker node for each number of cores. This process is not connected to it."""
    stay_on_loopback()
    os.environ |= {"RAY_worker_niceness": "0"}
    from ray.cluster_utils import Cluster

    head = {"num_cpus": 0, "include_dashboard": False}
    with no_usage_statistics():
        cluster = Cluster(True, head_node_args=head, enable_token_auth=False)
    try:
        yield cluster, [cluster.add_node(num_cpus=count) for count in cores]
    finally:
        cluster.shutdown()


def sockets(pid=None):
    """Of a process and its children."""
    for process in [root := psutil.Process(pid or os.getpid()), *root.children(recursive=True)]:
        try:
            yield from process.net_connections("tcp")
        except psutil.NoSuchProcess:
            continue


def outward(found):
    ends = (end for each in found for end in (each.laddr, each.raddr) if end)
    return {end for end in ends if end.ip not in ("127.0.0.1", "::1", "::ffff:127.0.0.1")}


def check_counts(tree):
    """No virtual loss is left, and each node has what its children have and its own."""
    parents, visits, in_flight, values, rollouts = tree.node_counts().T
    assert not in_flight.any()
    for counts in (visits, values, rollouts):
        assert (np.bincount(parents[1:], counts[1:], len(counts)) <= counts).all()
    return visits, values, rollouts
