"""The engine, which plays one game at a time, with search threads, time control and scoring."""
