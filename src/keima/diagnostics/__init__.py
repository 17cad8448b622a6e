"""What a run will cost, what would stop it, and how far it is."""
