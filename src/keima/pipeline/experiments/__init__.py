"""Sweeps, comparisons of finished runs, and the papers' experiments."""
