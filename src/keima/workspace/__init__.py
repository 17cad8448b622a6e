"""Workspaces: a DVC and git repository, and running the stages in it."""
