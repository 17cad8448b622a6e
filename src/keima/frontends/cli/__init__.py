"""The commands. Each imports what it needs when it runs, so that `keima --help` is quick."""
