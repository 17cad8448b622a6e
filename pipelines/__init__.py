"""The Kubeflow pipeline: `python -m pipelines compile | local | check | submit`."""
