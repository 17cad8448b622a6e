"""Access to the MLflow store: connecting to it, registering models, and downloading from it."""
