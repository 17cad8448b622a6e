"""The folder that MLflow loads: its environment, and how it refuses a row."""

import sys
import zipfile
from importlib.metadata import version
from pathlib import Path

import mlflow.pyfunc
import pandas as pd
import pytest
import yaml
from support.commands import run

from keima import KeimaError
from keima.models.registry.mlmodel import write_mlmodel
from keima.models.resolve import shipped_models


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    write_mlmodel(shipped_models(9) / "value", folder := tmp_path_factory.mktemp("model"), "run")
    return str(folder)


def requirements(model):
    lines = Path(mlflow.pyfunc.get_model_dependencies(model)).read_text().splitlines()
    return [line for line in lines if not line.startswith("#")]


def empty_wheel(folder, name, number):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(file := folder / f"{name}-{number}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{number}.dist-info"
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {number}"
        )
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0")
    return file


def test_it_declares_one_environment_in_each_of_mlflows_forms(model):
    assert f"numpy=={version('numpy')}" in requirements(model)
    conda = yaml.safe_load(Path(mlflow.pyfunc.get_model_dependencies(model, "conda")).read_text())
    assert {"pip": requirements(model)} in conda["dependencies"]
    flavor = mlflow.models.Model.load(model).flavors["python_function"]
    virtual = yaml.safe_load(Path(model, flavor["env"]["virtualenv"]).read_text())
    assert virtual == {"python": flavor["python_version"], "dependencies": ["-r requirements.txt"]}


def test_pip_takes_keima_from_the_users_wheel_and_never_from_an_index(model, tmp_path, monkeypatch):
    """A folder of wheels stands for the index. It has a stranger's keima of the same version."""
    index, fetched = tmp_path / "index", tmp_path / "fetched"
    for pin in [*requirements(model)[:-1], f"keima=={version('keima')}"]:
        empty_wheel(index, *pin.split("=="))
    pip = (sys.executable, "-m", "pip", "--isolated", "download", "--no-index", "-d", fetched)
    pip += ("--find-links", index, "-r", mlflow.pyfunc.get_model_dependencies(model))

    monkeypatch.delenv("KEIMA_WHEEL", raising=False)
    assert "KEIMA_WHEEL" in run(*pip, status=2).stderr
    assert not list(fetched.glob("keima*"))
    own = empty_wheel(tmp_path / "dist", "keima", "0.0.1")
    run(*pip, env={"KEIMA_WHEEL": str(own)})
    assert [file.name for file in fetched.glob("keima*")] == [own.name]
    assert len(list(fetched.iterdir())) == len(requirements(model))


@pytest.mark.parametrize(
    ("game", "cause"),
    [
        ("E5 E5", "Cannot play move 2, 'E5'"),
        ("E5 C3 Z9", "Cannot play move 3, 'Z9': .* not a point"),
        ("(;SZ[9]KM[7.5];B[ee];W[ee])", "Cannot use the game"),
        ("(;SZ[13]KM[7.5];B[ee])", "A model for 9x9 cannot read 13x13"),
        ("(;SZ[9]KM[0.5];B[ee])", "This network knows only even games"),
        (None, "It has no game"),
    ],
)
def test_a_batch_names_the_row_that_it_refuses(model, game, cause):
    table = pd.DataFrame({"game": ["E5", game, ""]}, index=[10, 20, 30])
    with pytest.raises(KeimaError, match=f"The row at index 20 is refused. {cause}"):
        mlflow.pyfunc.load_model(model).predict(table)
