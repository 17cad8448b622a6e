"""Running stages with DVC, MLflow and Kubeflow, and the sweeps and diagnostics over their runs."""
