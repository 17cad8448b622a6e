"""Architectures, model files, batched inference, and how well a model predicts games."""
