"""What every layer shares: the error type, settings, safe files, progress and processes."""
