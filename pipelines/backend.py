"""The versions of the KFP backend."""

import re

from keima.base.errors import KeimaError

Version = tuple[int, int]

OLDEST_BACKEND: Version = (2, 5)
"""Earlier ones do not know the form in which the SDK names a secret or a volume."""
RETRIES_LOST_PODS: Version = (2, 18)
"""From here on a retry has a policy. Before, only a task that exits is retried."""


def parse_version(tag: str) -> Version | None:
    found = re.match(r"v?(\d{1,4})\.(\d{1,4})", tag)
    return (int(found[1]), int(found[2])) if found else None


def check_version(version: Version) -> Version:
    if version < OLDEST_BACKEND:
        raise KeimaError(
            f"Kubeflow Pipelines {as_text(version)} is too old. "
            f"Upgrade it to {as_text(OLDEST_BACKEND)} or later."
        )
    return version


def as_text(version: Version) -> str:
    return "{}.{}".format(*version)
