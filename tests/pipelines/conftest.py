import pytest
from support.apiserver import MANIFESTS, api_server, scheduler

GPU_TAINTS = [
    {"key": "nvidia.com/gpu", "value": "present", "effect": "NoSchedule"},
    {"key": "team", "value": "go", "effect": "NoSchedule"},
]


@pytest.fixture(scope="session")
def cluster(tmp_path_factory, program, trainer_crds):
    """Set up as docs/kubernetes.md says, with 80 tainted GPUs of one kind and 8 of another."""
    with api_server(tmp_path_factory.mktemp("kubernetes"), program) as server:
        server.kubectl("create", "namespace", "kubeflow")
        server.install_crds(trainer_crds)
        for folder in (MANIFESTS, MANIFESTS / "trainer"):
            server.kubectl("apply", "-k", folder)
        server.add_node("cpu-0", {"pool": "cpu"})
        server.add_node("old-0", {"pool": "old"}, GPU_TAINTS, gpus=8)
        for number in range(10):
            server.add_node(f"gpu-{number}", {"pool": "gpu"}, GPU_TAINTS, gpus=8)
        yield server


@pytest.fixture
def scheduled(cluster, program):
    with scheduler(cluster, program):
        yield cluster
    for kinds in ("resourcequota,jobs,replicasets", "pods"):
        options = ("--all", "--namespace=kubeflow", "--force", "--wait=false")
        cluster.kubectl("delete", kinds, *options)
