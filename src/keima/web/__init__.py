"""The board in the browser. The page holds the game, and the server only answers about it."""
