"""The protocols that GUIs and servers speak."""
