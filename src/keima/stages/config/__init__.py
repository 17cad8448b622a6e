"""Recipes: the settings and hyperparameters of a run."""
