"""Players: one interface over random play, policies and search."""
