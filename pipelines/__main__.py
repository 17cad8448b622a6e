"""`python -m pipelines`, which is the same program as `keima cluster`."""

from keima.frontends.cli.cluster import app
from keima.frontends.cli.main import run_app

if __name__ == "__main__":
    run_app(app)
