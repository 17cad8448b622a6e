"""Workspaces, which are git and DVC repositories, and the code that runs stages in them."""
