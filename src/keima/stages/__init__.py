"""One function for each stage, the stage table, recipes, workspaces and tracking."""
