"""Sweeps over settings, comparisons of finished runs, and experiments from the AlphaGo papers."""
