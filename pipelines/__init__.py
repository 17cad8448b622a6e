"""The graphs of the Kubeflow pipelines, and the Kubernetes manifests that they need."""
