"""The components of the Kubeflow pipeline. They wrap the functions of `keima.cluster`."""
