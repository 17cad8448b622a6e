"""The example notebook, and an interrupted run, in a real Jupyter kernel."""

import re
from pathlib import Path

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel
from nbclient import NotebookClient
from support.commands import wait_for

from keima.pipeline.workspace.recovery import claim

TOUR = Path(__file__).parents[2] / "examples/tour.ipynb"


@pytest.fixture(autouse=True)
def _own_jupyter(own_store, tmp_path, monkeypatch):
    """Keep the kernel away from the user's own kernels, settings and history."""
    for name in ("JUPYTER_DATA_DIR", "JUPYTER_CONFIG_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path / "jupyter"))


def test_the_tour_runs(workspace, tmp_path):
    (tmp_path / "runs").mkdir()
    workspace.rename(tmp_path / "runs/smoke")  # a finished run, so that no stage trains again
    notebook = nbformat.read(TOUR, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    NotebookClient(notebook, timeout=600).execute(cwd=tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]

    def shown(kind):
        return "".join(output.get("data", {}).get(kind, "") for output in outputs)

    assert shown("image/svg+xml").count("<svg") == 2
    assert shown("image/png")
    assert "<th>test.top1</th>" in shown("text/html")
    assert "<th>visits</th>" in shown("text/html")
    assert re.search(r"Black plays [A-J]\d", "".join(each.get("text", "") for each in outputs))


def test_interrupting_the_kernel_stops_the_run_and_keeps_the_kernel(tmp_path):
    manager, client = start_new_kernel(cwd=tmp_path)
    try:
        client.execute("from keima.api import run; run('new', 'smoke')", stop_on_error=False)
        wait_for(lambda: list(tmp_path.glob("new/work/ingest-*")))
        manager.interrupt_kernel()
        # A kernel that was slow to start also answers the client's repeated `kernel_info` requests.
        while (reply := client.get_shell_msg(timeout=120))["msg_type"] != "execute_reply":
            pass
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        with claim(tmp_path / "new"):
            assert not (tmp_path / "new/out/sl-policy").exists()
        assert client.execute("run", reply=True, timeout=120)["content"]["status"] == "ok"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
