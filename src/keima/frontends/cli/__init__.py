"""The subcommands of `keima`.

Each imports the modules that it needs only when it runs, so that `keima --help` is quick.
"""
