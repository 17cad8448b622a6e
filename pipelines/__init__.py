"""The Kubeflow pipeline: `python -m pipelines compile | local | submit`."""
