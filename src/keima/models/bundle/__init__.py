"""A bundle: a network as ONNX, with all that is needed to use it where Keima is not installed."""
