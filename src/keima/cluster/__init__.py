"""What the tasks of a Kubeflow pipeline do. `components/` only wraps these functions."""

from keima.base.process import turn_off_telemetry

turn_off_telemetry()  # a task does not pass through the command line, which would do this
