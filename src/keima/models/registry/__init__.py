"""Access to the MLflow store: connecting to it, registering models, and downloading from it."""

from keima.base.process import turn_off_telemetry

turn_off_telemetry()  # before a module of this package imports MLflow
