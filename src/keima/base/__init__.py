"""Code that every layer shares: the error type, settings, atomic files, progress and processes."""
