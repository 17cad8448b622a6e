"""These tests need a cluster on which `keima cluster setup` has run: see `make test-cluster`."""

import os

import pytest
from support.backend import Backend

CONTEXT = os.environ.get("KEIMA_TEST_CONTEXT")
KUBECONFIG = os.environ.get(
    "KUBECONFIG", "~/.kube/config"
)  # before the other tests' fixtures hide it

collect_ignore_glob = [] if CONTEXT else ["test_*.py"]


@pytest.fixture
def backend(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", os.path.expanduser(KUBECONFIG))  # noqa: PTH111
    monkeypatch.setenv("KEIMA_HOME", str(tmp_path / "home"))
    own = Backend(CONTEXT, os.environ.get("KEIMA_TEST_NAMESPACE") or "kubeflow", tmp_path)
    with own.cluster:
        yield own
        own.remove_what_was_made()
