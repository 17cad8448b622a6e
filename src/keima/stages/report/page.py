"""The code that the reports of all pipelines share. A report is one self-contained HTML page."""

from typing import Any

import yaml

from keima.base.files import read_json
from keima.data.report import read_report
from keima.stages.baselines import warnings
from keima.stages.job import Job, Metrics
from keima.stages.report.templates import TEMPLATES
from keima.stages.verdict import Verdict

# Silver et al. (2016), Extended Data Table 7.
PAPER_ELO = {"rvp": 2890, "vp": 2177, "rp": 2416, "rv": 2077, "v": 1655, "r": 1457, "p": 1517}
PAPER_ELO["gnugo"] = 431  # Table 6, at level 10


def stage_metrics(job: Job) -> dict[str, Metrics]:
    """Return the metrics of each stage that the report reads."""
    return {stage: read_json(folder / "metrics.json") for stage, folder in job.outputs.items()}


def write_page(job: Job, template: str, **content: Any) -> None:
    """Write a report's `index.html`. `template` is the path of a Jinja template in `keima/stages`.

    The template gets `content`, and the run's name, stages, provenance, warnings and settings. It
    also gets `data`, the `ingest` stage's summary of the games, and `verdict`, the `promote`
    stage's decision. Each of those two is None if the run has no such stage.
    """
    page = TEMPLATES.get_template(template).render(
        content,
        name=job.recipe.name,
        stages=list(job.outputs),
        data=read_report(job.inputs["ingest"]) if "ingest" in job.inputs else None,
        provenance=job.provenance,
        warnings=warnings(job.outputs),
        verdict=Verdict.find(job.inputs["promote"]) if "promote" in job.inputs else None,
        settings=yaml.safe_dump(job.recipe.results(), sort_keys=False),
    )
    (job.out / "index.html").write_text(page, encoding="utf-8")
