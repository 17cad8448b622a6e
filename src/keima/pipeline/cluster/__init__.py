"""The code that runs in the tasks of the Kubeflow pipeline, on a Kubernetes cluster.

The package `keima.kubeflow.components` wraps these functions as Kubeflow components.
"""

from keima.base.process import collect_garbage_rarely, name_the_user, turn_off_telemetry

# The command line does the same, but tasks do not go through it.
name_the_user()
turn_off_telemetry()
collect_garbage_rarely()
