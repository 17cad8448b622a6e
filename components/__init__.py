"""The components of the Kubeflow pipeline, which wrap the tasks in `keima.pipeline.cluster`."""
