"""A run that nothing disturbs, from its submission to `keima pull`."""

import subprocess

import pytest
from support.backend import SMALL_PODS, eventually
from support.commands import free_port, is_listening, run, stale_stages, started

from keima.base.files import read_json
from keima.models.registry import tags
from keima.pipeline.cluster.run_log import task_of


def test_a_run_is_followed_named_pulled_and_not_repeated(backend, tmp_path):
    options = (*backend.options(), *SMALL_PODS)
    first, port = backend.submit(*options), free_port()
    forward = backend.cluster.kubectl.command("port-forward", "service/ml-pipeline", f"{port}:8888")
    following = ("status", first.name, "--wait", f"--host=http://127.0.0.1:{port}")
    with started(*forward, stdout=subprocess.DEVNULL) as tunnel:
        eventually(lambda: is_listening(port))
        with backend.in_background(*following) as (follower, printed):
            eventually(lambda: "The workspace is" in printed())
            tunnel.kill()
            eventually(lambda: "The run goes on" in printed())
            with started(*forward, stdout=subprocess.DEVNULL):
                assert follower.wait() == 0
            lines = printed().splitlines()
    assert "The connection is back." in lines
    assert lines[lines.index("ingest") + 1].startswith("  done in")
    assert not [line for line in lines if "KFP Executor" in line]
    assert lines[-2:] == [
        f"{first.name} finished. `keima pull {first.name} DIR` fetches it.",
        "SUCCEEDED",
    ]

    parent, stages = backend.tracked(first)
    assert {each.info.status for each in (parent, *stages.values())} == {"FINISHED"}
    assert f"#/runs/details/{first.id})" in parent.data.tags["mlflow.note.content"]
    assert tags.name_tag(first.name) in first.fields["description"]
    (push,) = backend.task_pods(first, "push")
    assert parent.data.tags[tags.IMAGE] in [
        c["imageID"] for c in push["status"]["containerStatuses"]
    ]

    run("keima", "pull", first.name, tmp_path / "pulled")
    assert stale_stages(tmp_path / "pulled") == set()
    assert read_json(tmp_path / "pulled/out/report/metrics.json")["sl_top1"] > 0.15

    again = backend.submit(*options)
    assert "An earlier run has done all the work" in backend.wait(again)
    assert [task_of(pod) for pod in backend.task_pods(again)] == ["plan", "close"]
    assert again.name == first.name
    assert again.fields["pipeline_version_reference"] == first.fields["pipeline_version_reference"]

    # Kubeflow deletes a run's pods an hour after its end.
    backend.kubectl("delete", "pods", f"--selector=pipeline/runid={first.id}")
    assert "\nsl-policy\n" in backend.keima("logs", first.id).stdout
    assert f"{first.name} finished." in backend.keima("status", first.id).stdout


@pytest.mark.parametrize("recipe", ["smoke", "quick"])
def test_the_first_recipes_fit_as_they_are(backend, recipe):
    assert "problem" not in backend.keima("check", f"--recipe={recipe}").stdout


def test_a_pod_that_only_the_servers_keep_out_is_a_failure(backend):
    nodes = backend.cluster.kube.in_namespace("").find("nodes")
    if len(nodes) > 1:
        pytest.skip("another node may hold none of the servers")
    cpus = nodes[0]["status"]["allocatable"]["cpu"]
    whole = int(cpus.removesuffix("m")) // 1000 if cpus.endswith("m") else cpus
    lines = backend.keima("check", f"--set=cluster.value.cpus={whole}", status=2).stdout
    assert "Lower cluster.value.cpus" in lines.splitlines()[-1]
