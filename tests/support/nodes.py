"""torchrun nodes on loopback, told only what Kubeflow Trainer tells them."""

from contextlib import ExitStack, contextmanager

import psutil

from support.commands import free_port, started


def trainer_variables(nodes, per_node=1):
    """The environment of each node."""
    common = {
        "PET_NNODES": str(nodes),
        "PET_NPROC_PER_NODE": str(per_node),
        "PET_MASTER_ADDR": "127.0.0.1",
        "PET_MASTER_PORT": str(free_port()),
    }
    return [common | {"PET_NODE_RANK": str(rank)} for rank in range(nodes)]


@contextmanager
def two_nodes(*arguments, **options):
    with ExitStack() as stack:
        yield [
            stack.enter_context(started("torchrun", *arguments, env=variables, **options))
            for variables in trainer_variables(2)
        ]


def run_on_two_nodes(*arguments):
    with two_nodes(*arguments) as nodes:
        assert [node.wait(300) for node in nodes] == [0, 0]


def rank_of(node):
    (rank,) = psutil.Process(node.pid).children()
    return rank
