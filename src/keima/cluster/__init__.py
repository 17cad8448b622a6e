"""The code that the tasks of the Kubeflow pipeline run. `components/` wraps it."""

from keima.base.memory import collect_garbage_rarely
from keima.base.telemetry import turn_off_telemetry

# The command line does the same, but tasks do not go through it.
turn_off_telemetry()
collect_garbage_rarely()
