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
    """Export a network as an ONNX file, or as a bundle that runs without Keima.

    A bundle is a folder with the ONNX file, NumPy code that encodes positions for the network, test
    vectors and a model card.
    """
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
    """Return a model's folder, its name for messages, and the names to record in its export.

    The third item is a dictionary. It is empty for a local path, which is never recorded. Otherwise
    it has the model's `name`. For an address in MLflow's registry, such as `models:/NAME@ALIAS`, it
    also has the `version` that the address refers to now.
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
