"""What an engine thinks of positions and of whole games, for the browser, reviews and GUIs."""
