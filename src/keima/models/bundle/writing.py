"""Writing a bundle: a folder with a network as ONNX, and the code to run it without Keima."""

import shutil
import tempfile
from collections.abc import Mapping
from importlib.metadata import distribution
from pathlib import Path

from keima.base.errors import KeimaError
from keima.base.files import LITTER, atomic_write, write_json, write_text
from keima.models import standalone
from keima.models.bundle.card import model_card
from keima.models.bundle.vectors import make_vectors
from keima.models.export import export_onnx, graph_metadata
from keima.models.loading import load_network
from keima.models.standalone.encoder import ENCODERS
from keima.models.standalone.predict import GRAPH, VECTORS, Predictor
from keima.networks.encoders import encoder_name
from keima.networks.model_files import Description, describe

_COPIED = ("encoder.py", "predict.py")


def export_bundle(folder: Path, target: Path, names: Mapping[str, str]) -> float:
    """Export the network in `folder` to `target` as ONNX, with the code to run it without Keima.

    Return the largest difference between the outputs of ONNX Runtime and of torch. `names` may give
    the model's `name` and its MLflow `version`, for the metadata.

    Nothing is written unless the exported code reproduces Keima's results on some example games.
    `target` may hold an earlier export, which is replaced. Other files beside that one are kept.
    """
    _check_encoder(describe(folder))
    _check_target(target)
    with tempfile.TemporaryDirectory() as scratch:
        difference = _write(folder, Path(scratch), names)
        try:
            Predictor(scratch).check()
        except ValueError as error:
            raise KeimaError(f"No bundle is written, since its {error}.") from None
        if not target.exists():
            with atomic_write(target) as draft:
                draft.mkdir()
                for file in Path(scratch).iterdir():
                    shutil.copyfile(file, draft / file.name)
            return difference
        for file in Path(scratch).iterdir():
            with atomic_write(target / file.name) as draft:
                shutil.copyfile(file, draft)
    return difference


def _check_encoder(description: Description) -> None:
    advice = "Export the graph alone, with --onnx FILE."
    if description.game != "go":
        raise KeimaError(
            f"A bundle's encoder knows only Go, and this model plays {description.game}. {advice}"
        )
    if (name := encoder_name(description)) not in ENCODERS:
        raise KeimaError(f"A bundle's encoder cannot make the planes of plug-in {name}. {advice}")


def _check_target(target: Path) -> None:
    if not target.exists() or (target / VECTORS).exists():
        return
    if not target.is_dir() or any(file.name != LITTER for file in target.iterdir()):
        raise KeimaError(f"{target} exists, and is not a bundle. Name a new or empty folder.")


def _write(folder: Path, bundle: Path, names: Mapping[str, str]) -> float:
    difference = export_onnx(folder, bundle / GRAPH, names)
    write_json(bundle / VECTORS, make_vectors(load_network(folder)))
    for name in _COPIED:
        shutil.copyfile(Path(standalone.__file__).with_name(name), bundle / name)
    write_text(bundle / "README.md", model_card(folder, graph_metadata(folder, names)))
    write_text(bundle / "requirements.txt", "numpy\nonnxruntime\n")
    (licence,) = (file for file in distribution("keima").files or () if file.name == "LICENSE")
    shutil.copyfile(str(licence.locate()), bundle / "LICENSE")
    return difference
