"""The command `keima export`."""

from pathlib import Path
from typing import Annotated

import typer

from keima.base.errors import KeimaError
from keima.frontends.cli.options import ModelName


def export(
    model: ModelName,
    bundle: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Write the ONNX graph, a NumPy encoder, test vectors and a model card here.",
        ),
    ] = None,
    onnx: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the ONNX graph alone.")
    ] = None,
) -> None:
    """Write a network as ONNX, alone or in a bundle that runs without Keima."""
    if not (target := bundle or onnx) or (bundle and onnx):
        raise KeimaError("Give either --bundle FOLDER or --onnx FILE.")
    from keima.models.bundle.writing import export_bundle
    from keima.models.export import export_onnx

    folder, shown, names = _find(model)
    difference = (export_bundle if bundle else export_onnx)(folder, target, names)
    print(f"Wrote {target} from {shown}. It differs from torch by {difference:.1g} at most.")
    if bundle:
        print(f"{bundle / 'README.md'} is its model card, which says how to run it.")


def _find(model: str) -> tuple[Path, str, dict[str, str]]:
    """Return a model's folder, the name to print, and the names that its export may record.

    A local path is not recorded. An alias is recorded with the version that it has now.
    """
    from keima.models.resolve import ONE_NETWORK, SHIPPED, resolve

    names = {}
    if model.startswith("models:/"):
        from keima.models.registry.versions import pin_version  # MLflow is slow to import

        names = {"name": model, "version": pin_version(model)}
    stored = resolve(names.get("version", model), ONE_NETWORK)
    if model.startswith("runs:/") or model.partition("/")[0] == SHIPPED:
        names = {"name": stored.name}
    return stored.folder, stored.name, names
