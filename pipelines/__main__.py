"""`python -m pipelines`, which is the same program as `keima cluster`."""

from keima.frontends.cli.cluster import app
from keima.frontends.cli.main import main

if __name__ == "__main__":
    main(app)
