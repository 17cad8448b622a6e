"""Network architectures, model files, batched inference, and accuracy metrics."""
