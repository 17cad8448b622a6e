"""The documented import path of `load_recipe`."""

from keima.config.recipe import load_recipe

__all__ = ["load_recipe"]
