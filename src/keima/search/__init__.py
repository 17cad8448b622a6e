"""Evaluators and tree search."""
