"""The model card (README.md) of an exported network, made from the template `card.md.jinja`."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import flatten_dict
import jinja2

from keima.base.errors import printable
from keima.base.files import path_digest, read_json
from keima.models.resolve import PRETRAINED
from keima.networks.model_files import METRICS, WEIGHTS, describe, refuse_damaged

_LOCAL_LINK = re.compile(r"\[([^]]+)\]\((?!https?:)[^)]*\)")


def model_card(folder: Path, metadata: Mapping[str, str]) -> str:
    """Return the model card of the network in `folder`, as Markdown.

    `metadata` is the metadata of the network's exported ONNX file, from `graph_metadata`.
    """
    description = describe(folder)
    template: jinja2.Template = jinja2.Template(
        Path(__file__).with_name("card.md.jinja").read_text(encoding="utf-8"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    models = sorted(file.parent for file in PRETRAINED.rglob(WEIGHTS))
    same = [each for each in models if path_digest(each / WEIGHTS) == metadata["weights"]]
    starts = [each for each in models if path_digest(each) == description.start]
    pretrained = next(iter(same + starts), None)
    return template.render(
        model=description,
        metadata=metadata,
        identity=_listing(metadata),
        figures=_listing(_figures(folder)),
        is_pretrained=bool(same),
        pretrained_name=pretrained and pretrained.relative_to(PRETRAINED).as_posix(),
        pretrained_card=pretrained and _quoted_card(pretrained),
    )


def _figures(folder: Path) -> dict[str, Any]:
    if not (folder / METRICS).exists():
        return {}
    with refuse_damaged(folder):
        figures = flatten_dict.flatten(read_json(folder / METRICS), reducer="dot")
    return {name: round(x, 4) if isinstance(x, float) else x for name, x in figures.items()}


def _listing(values: Mapping[str, Any]) -> str:
    """Format names and values as two columns in a Markdown code block, so they show literally."""
    width = max(map(len, values), default=0)
    return "\n".join(printable(f"    {name:<{width}}  {each}") for name, each in values.items())


def _quoted_card(pretrained: Path) -> str:
    """Return the README of a model that comes with Keima, as a Markdown block quote.

    The title is left out, and links to files in Keima's repository become plain text.
    """
    folder = PRETRAINED / pretrained.relative_to(PRETRAINED).parts[0]
    text = _LOCAL_LINK.sub(r"\1", (folder / "README.md").read_text(encoding="utf-8"))
    _title, _blank, *lines = text.splitlines()
    return "\n".join(f"> {line}".rstrip() for line in lines)
