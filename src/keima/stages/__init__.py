"""One function for each stage, and the stage table."""
