"""Self-play: the games that networks are trained on."""
