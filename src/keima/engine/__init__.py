"""The Go program: one game at a time, with threads, a clock, and a sense of when it is over."""
