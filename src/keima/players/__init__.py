"""Players, which give random play, policies and search one common interface."""
