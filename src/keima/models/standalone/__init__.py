"""The code that is copied into each bundle. It runs without Keima, so it must not import it."""
