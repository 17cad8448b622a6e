"""The Lightning modules, and the `fit` function that trains all of them."""
