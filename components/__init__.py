"""The KFP components. KFP ships each function's source alone, so each imports what it uses.

Do not add `from __future__ import annotations`: KFP reads the annotations.
"""

from collections.abc import Callable
from typing import Any

from kfp import dsl

IMAGE, GPU_IMAGE = "keima-cpu:latest", "keima-cuda:latest"

component: Callable[[Callable[..., Any]], Any] = dsl.component(
    base_image=IMAGE, install_kfp_package=False
)
"""The image has Keima and KFP. A run's parameters name the image that is really used."""
