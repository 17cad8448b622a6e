"""The command `keima export`."""

from pathlib import Path
from typing import Annotated

import typer

from keima.frontends.cli.options import ModelName


def export(
    model: ModelName,
    onnx: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")],
) -> None:
    """Write a network as ONNX, and check the file against torch."""
    from keima.models.export import export_onnx
    from keima.models.resolve import ONE_NETWORK, resolve

    stored = resolve(model, ONE_NETWORK)
    difference = export_onnx(stored.folder, onnx)
    print(f"Wrote {onnx} from {stored.name}. It differs from torch by {difference:.1g} at most.")
