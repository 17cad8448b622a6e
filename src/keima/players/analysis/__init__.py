"""An engine's analysis of positions and of whole games, for the browser, reviews and GUIs."""
