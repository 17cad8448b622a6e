"""Code that all of Keima shares: the error type, settings, atomic files, progress and processes."""
