"""The code that the tasks of the Kubeflow pipeline run. `components/` wraps it."""

from keima.base.process import collect_garbage_rarely, turn_off_telemetry

# The command line does the same, but tasks do not go through it.
turn_off_telemetry()
collect_garbage_rarely()
