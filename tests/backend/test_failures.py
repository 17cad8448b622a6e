"""Runs that lose pods, crash, fail and are cancelled."""

import re

from support.backend import SMALL_PODS, eventually

from keima.models.registry import tags

LONG_ENOUGH_TO_DISTURB = [
    "--set=cluster.sl_policy.nodes=2",
    "--set=resources.checkpoint_seconds=1",
    "--set=sl_policy={steps: 3000, evaluate_every: 1000}",
    "--set=value_games={games: 3000, games_per_block: 50}",
    "--set=value={steps: 1500, evaluate_every: 500}",
]
KILL = """
import psutil, sys
for process in psutil.process_iter():
    if sys.argv[1] in " ".join(process.cmdline()) and process.pid != psutil.Process().pid:
        process.kill()
"""


def name_of(pod):
    return pod["metadata"]["name"]


def test_lost_pods_and_crashes_change_no_weight(backend):
    def written(pattern):
        return backend.on_volume(f"ls {backend.name}-a/work/{pattern} 2>/dev/null; true")

    def running(task):
        return backend.task_pods(backend.latest(disturbed), task, "Running")

    def kill(task, words):
        pod = name_of(eventually(lambda: running(task))[0])
        backend.kubectl("exec", pod, "--container=main", "--", "python3", "-c", KILL, words)

    options = [*SMALL_PODS, *LONG_ENOUGH_TO_DISTURB]
    disturbed = backend.submit(*backend.options(part="-a"), *options)
    with backend.in_background("status", disturbed.name, "--wait") as (follower, printed):
        eventually(lambda: written("sl-policy-*/checkpoint.pt"))
        backend.kubectl("delete", "pod", name_of(backend.ranks("Running")[1]), "--wait=false")
        eventually(lambda: "This is retry 1 of 3" in printed())

        eventually(lambda: len(backend.ranks("Running")) == 2)
        backend.kubectl("delete", "pod", name_of(running("sl-policy")[0]), "--wait=false")
        eventually(lambda: "Re-attached to the TrainJob" in printed())

        eventually(lambda: written("value-games-*/games-*"))
        backend.kubectl("delete", "pod", name_of(running("value-games")[0]), "--wait=false")

        eventually(lambda: written("value-[0-9a-f]*/checkpoint.pt"))
        kill("value", "keima stage value")
        eventually(lambda: "Its process was killed by signal 9. This is retry 1 of 3" in printed())

        # No version of KFP retries a task that exits, unless it is told to retry bad input too.
        eventually(lambda: "resuming after step" in printed().partition("killed by signal 9")[2])
        kill("value", "kfp.dsl.executor_main")
        eventually(lambda: "It resumes as the KFP run" in printed())
        assert follower.wait() == 0, printed()

    calm = backend.submit(*backend.options(part="-b"), *options)
    assert "retry" not in backend.wait(calm)
    first, second = (
        {key: value for key, value in parent.data.tags.items() if key.startswith(tags.WEIGHTS)}
        for parent, _ in map(backend.tracked, (disturbed, calm))
    )
    assert len(first) == 4
    assert first == second
    assert backend.trainjobs() == []


def test_bad_input_is_not_retried_until_the_user_asks(backend):
    diverging = "--set=sl_policy={optimizer: sgd, learning_rate: 1.0e+38}"
    failing = backend.submit(*backend.options(), *SMALL_PODS, diverging)
    printed = backend.wait(failing, status=1)
    assert f"{failing.name} failed in sl-policy. The loss is not finite" in printed
    assert "retry" not in printed
    assert (len(backend.runs()), len(backend.task_pods(failing, "sl-policy"))) == (1, 1)

    again = backend.keima("retry", failing.name, "--wait", status=1).stderr
    assert "ingest was done by an earlier task" in again
    assert [each.name for each in backend.runs()] == [failing.name] * 2


def test_a_stage_that_exceeds_its_memory_fails_with_the_setting_to_raise(backend):
    large = "--set=sl_policy={batch_size: 8192, network: {depth: 8, width: 128}}"
    failing = backend.submit(*backend.options(), *SMALL_PODS, large, "--no-check")
    cause = "failed in sl-policy. Its pod ran out of memory. Raise cluster.sl_policy.memory_gb."
    assert backend.wait(failing, status=1).splitlines()[-1] == f"{failing.name} {cause}"
    parent, stages = backend.tracked(failing)
    for each in (parent, stages["sl-policy"]):
        assert each.info.status == "FAILED"
        assert cause in each.data.tags[tags.OUTCOME]
    assert len(backend.runs()) == 1


def test_a_run_that_is_cancelled_as_it_waits_for_gpus_is_closed(backend):
    nowhere = (
        "--set=cluster={sl_policy: {gpus: 1, nodes: 2}, gpu_nodes: {node_selector: [no=node]}}"
    )
    waiting = backend.submit(*backend.options(), *SMALL_PODS, nowhere, "--no-check")
    eventually(lambda: backend.ranks("Pending"))
    eventually(lambda: re.search("is waiting: Unsched", backend.keima("logs", waiting.name).stdout))
    backend.keima("cancel", waiting.name)
    assert f"{waiting.name} was cancelled" in backend.wait(waiting, status=1)
    parent, stages = backend.tracked(waiting)
    assert parent.info.status == "KILLED"
    assert "RUNNING" not in {each.info.status for each in stages.values()}
    assert (backend.trainjobs(), len(backend.runs())) == ([], 1)

    # A run that is deleted has no exit task, so that of the next run closes it.
    backend.keima("retry", waiting.name)
    eventually(lambda: backend.tracked(waiting)[0].info.status == "RUNNING")
    backend.cluster.kfp.delete(f"runs/{backend.latest(waiting).id}")
    backend.wait(backend.submit(*backend.options(), "--data=nowhere", "--set=seed=1"), status=1)
    parent, _ = backend.tracked(waiting)
    assert (parent.info.status, parent.data.tags[tags.OUTCOME]) == (
        "KILLED",
        f"{waiting.name} was terminated or deleted in KFP.",
    )
