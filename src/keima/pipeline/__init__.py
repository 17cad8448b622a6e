"""Running the training pipeline with DVC, MLflow and Kubeflow, and comparing and checking runs."""
