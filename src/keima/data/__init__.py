"""Archives in, the game store, batches out."""
