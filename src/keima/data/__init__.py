"""Training data: ingesting archives into a game store, and reading its positions in batches."""
