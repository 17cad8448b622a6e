"""Diagnostics of a run: what it will cost, what would stop it, and how far it has progressed."""
