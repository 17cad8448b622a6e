"""The Lightning modules, and the one way to fit them."""
