"""The Jinja environment of all pages. It escapes any text that is not `Markup`."""

from datetime import timedelta
from pathlib import Path

import jinja2

from keima.arena.standings import DESCRIPTIONS
from keima.go.svg import BOARD_STYLE
from keima.stages.report.plots import rating_plot

TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1]),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters |= {"percent": "{:.1%}".format, "whole": "{:,.0f}".format}
TEMPLATES.filters["duration"] = lambda seconds: timedelta(seconds=round(seconds))
TEMPLATES.globals |= {"descriptions": DESCRIPTIONS, "rating_plot": rating_plot}
TEMPLATES.globals["board_style"] = BOARD_STYLE
