"""The code that the tasks of the Kubeflow pipeline run. `components/` wraps it."""

from keima.base.telemetry import turn_off_telemetry

turn_off_telemetry()  # the command line does this too, but tasks do not go through it
