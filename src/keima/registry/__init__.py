"""MLflow's store, and the models and runs that come out of it."""
