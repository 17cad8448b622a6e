"""Retrying a task's work inside its own pod, after a crash or the loss of a training node.

The retry policy of Kubeflow Pipelines differs between its versions, and none of them can tell a
crash from bad input. So a task retries for itself. A task whose own pod is lost is left to the
run's exit task.
"""

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    stop_after_attempt,
    stop_after_delay,
    wait_incrementing,
)

from keima.base.errors import KeimaError
from keima.base.progress import note
from keima.stages.config.cluster import Cluster

_FIRST_WAIT_SECONDS, _WAIT_STEP_SECONDS = 2, 30
_OUTAGE_SECONDS = 600
# Linux counts a container's out-of-memory kills in one of these, by its version of cgroups.
_MEMORY_EVENTS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")

T = TypeVar("T")


class TransientError(KeimaError):
    """A failure that is not caused by the run's input, so that another try may succeed."""


def with_retries(work: Callable[[], None], retries: int) -> None:
    """Call `work`, and call it again after each TransientError, at most `retries` times."""

    def announce(state: RetryCallState) -> None:
        assert state.outcome is not None
        note(f"  {state.outcome.exception()} This is retry {state.attempt_number} of {retries}.")

    Retrying(
        retry=retry_if_exception_type(TransientError),
        stop=stop_after_attempt(retries + 1),
        wait=wait_incrementing(_FIRST_WAIT_SECONDS, _WAIT_STEP_SECONDS),
        before_sleep=announce,
        reraise=True,
    )(work)


def patiently(request: Callable[[], T], errors: type[Exception] = TransientError) -> T:
    """Return the answer of a server, asking again for ten minutes while it fails with `errors`.

    A lost node may have taken the server along, and Kubernetes needs that long to start another.
    """
    return Retrying(
        retry=retry_if_exception_type(errors),
        stop=stop_after_delay(_OUTAGE_SECONDS),
        wait=wait_incrementing(_FIRST_WAIT_SECONDS, _FIRST_WAIT_SECONDS),
        reraise=True,
    )(request)


def count_memory_kills() -> int:
    """Return how many of this container's processes Linux has killed for lack of memory."""
    for file in _MEMORY_EVENTS:
        with suppress(OSError):
            counts = dict(
                line.split() for line in Path(file).read_text(encoding="utf-8").splitlines()
            )
            return int(counts.get("oom_kill", 0))
    return 0


def out_of_memory(kind: str) -> str:
    """Return the message for a task whose pod ran out of memory, such as `sl-policy`'s."""
    key = kind.replace("-", "_")
    advice = f" Raise cluster.{key}.memory_gb." if key in Cluster.model_fields else ""
    return f"Its pod ran out of memory.{advice}"
