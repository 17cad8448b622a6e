"""The Go board in the browser. The page holds the game, and sends it with each request."""
