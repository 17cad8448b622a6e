"""Creating workspaces, and running the pipeline's stages in them.

A workspace is a git and DVC repository that holds one run's settings, games and outputs.
"""
