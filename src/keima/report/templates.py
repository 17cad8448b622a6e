"""Pages are templates in which text stays text."""

from pathlib import Path
from typing import Any

import jinja2


def fill(template: str, /, **content: Any) -> str:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(
        loader=loader, autoescape=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"percent": "{:.1%}".format, "whole": "{:,.0f}".format}
    return environment.get_template(template).render(content)
