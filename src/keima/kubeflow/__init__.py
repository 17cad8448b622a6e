"""Keima on Kubeflow: the pipeline's graph, and setting up, starting and following runs.

`components` and `pipelines` are links to the folders of those names at the top of the checkout.
"""
