"""The games that Keima plays."""
