import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import mlflow.pyfunc
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import requests
from support import tracking
from support.commands import call, free_port, is_listening, started, wait_for
from support.games import actions

from keima import KeimaError
from keima.base.files import path_digest
from keima.go import Game, legal_moves
from keima.go.planes import encode
from keima.models import load_model
from keima.models.registry.store import tracking_uri
from keima.models.resolve import SHIPPED_POLICY_VALUE, shipped_models
from keima.pipeline.tracking.client import deliver
from keima.pipeline.tracking.outbox import Address, LogEntry
from keima.pipeline.workspace.scaffold import prepare, read_recipe
from keima.players.parsing import parse_player

GAME = Game(9).after(actions("E5 C3 G6", 9))
TEXTS = ["E5 C3 g6", "(;SZ[9]KM[7.5];B[ee];W[cg];B[gd])"]


def address(workspace, stage):
    query = f"tags.`keima.output` = '{path_digest(workspace / 'out' / stage)}'"
    version = tracking.client().search_model_versions(query)[0]
    return f"models:/{version.name}/{version.version}"


def register(folder, key="run"):
    to = Address(
        tag="keima.work", key=key, name="policy-value", tags={"keima.stage": "policy-value"}
    )
    deliver(LogEntry(to=to, model={"keima.output": path_digest(folder)}), folder)


@pytest.fixture
def pyfunc(monkeypatch):
    def load(uri):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
        return mlflow.pyfunc.load_model(uri)

    return load


@pytest.mark.parametrize(
    ("source", "outputs"),
    [
        ("shipped", "move policy value score ownership"),
        ("shipped/zero-9x9", "move policy value score ownership"),
        ("shipped/9x9/sl-policy", "move policy"),
        ("shipped/9x9/rollout-policy", "move policy"),
        ("shipped/9x9/value", "value"),
    ],
)
def test_every_kind_of_model_predicts(source, outputs):
    found = load_model(source).predict([GAME, GAME])
    assert [name for name, each in vars(found).items() if each is not None] == outputs.split()
    if found.policy is not None:
        assert found.policy.sum(axis=1) == pytest.approx([1, 1])
        assert not found.policy[0, :81][~legal_moves([GAME])[0]].any()
        assert found.policy[0].argmax() == actions(found.move[0], 9)[0]


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        ("shipped/9x9", "Name one, such as shipped/9x9/sl-policy"),
        ("shipped/9x9/policy", "Name one of .*shipped/9x9/value"),
        ("shipped/19x19/sl-policy", "for 19x19 cannot read 9x9"),
        ("nowhere", "does not exist"),
        ("models:/keima-value@nobody", "MLflow has no model"),
    ],
)
def test_a_wrong_model_is_refused(source, complaint):
    with pytest.raises(KeimaError, match=complaint):
        load_model(source).predict([GAME])


@pytest.mark.parametrize("stage", ["sl-policy", "rollout-policy", "value"])
def test_mlflow_loads_a_registered_model_with_the_same_outputs(smoke, pyfunc, stage):
    own, served = load_model(smoke / "out" / stage).predict([GAME]), pyfunc(address(smoke, stage))
    table = served.predict(pd.DataFrame({"game": TEXTS}))
    assert list(table) == served.metadata.get_output_schema().input_names()
    for name in table:
        assert table[name].tolist() == np.repeat(getattr(own, name), 2, axis=0).tolist()


def test_a_version_keeps_its_weights_when_its_run_trains_on(own_store, pyfunc):
    register(SHIPPED_POLICY_VALUE)
    register(load_model("shipped/zero-9x9").folder)
    table = pyfunc("models:/keima-policy-value/1").predict(
        pd.DataFrame({"game": ["D4"]}), {"size": 13, "komi": 0.5}
    )
    own = load_model("shipped").predict([Game(13, 0.5).after(actions("D4", 13))])
    assert (table["score"][0], table["ownership"][0]) == (own.score[0], own.ownership[0].tolist())
    spec = parse_player("alphago,from=models:/keima-policy-value/1")
    assert spec.identity()["models"] == parse_player("alphago,from=shipped").identity()["models"]


@pytest.mark.slow
def test_mlflow_serves_one(own_store):
    register(SHIPPED_POLICY_VALUE)
    port, model = free_port(), "models:/keima-policy-value/1"
    command = ("mlflow", "models", "serve", "-m", model, "--env-manager=local", "--host=127.0.0.1")
    environment = {"MLFLOW_TRACKING_URI": tracking_uri()}
    with started(*command, "--port", port, env=environment, stderr=subprocess.DEVNULL):
        wait_for(lambda: is_listening(port))
        body = {"dataframe_records": [{"game": text} for text in TEXTS], "params": {"size": 9}}
        reply = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=100)
        body["dataframe_records"].append({"game": "E5 E5"})
        refused = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=100)
    assert refused.status_code == 400
    assert "The row at index 2 is refused. Cannot play move 2, 'E5'" in refused.json()["message"]
    own = load_model("shipped").predict([GAME])
    found = [(row["move"], row["value"]) for row in reply.json()["predictions"]]
    assert found == [(own.move[0], pytest.approx(own.value[0]))] * 2


def test_a_network_of_the_paper_plays_with_the_other_models_of_its_run(smoke):
    spec = parse_player(f"alphago,from={address(smoke, 'rl-policy')}")
    own = parse_player(f"alphago,from={smoke},priors=rl")
    assert spec.settings == own.settings
    for stage in ("sl-policy", "rollout-policy", "rl-policy", "value"):
        weights = (each.model.folder / stage / "model.safetensors" for each in (spec, own))
        assert len(set(map(path_digest, weights))) == 1


def test_evaluate_takes_an_address(smoke):
    options = (smoke / "out/ingest", "--positions=50", "--json")
    models = (address(smoke, "sl-policy"), smoke / "out/sl-policy")
    assert len({call("evaluate", model, *options).stdout for model in models}) == 1


def test_onnx_gives_the_same_outputs_on_any_board(tmp_path):
    assert (
        "differs from torch by" in call("export", "shipped", "--onnx", tmp_path / "a.onnx").stdout
    )
    game = Game(13, 6.5).after(actions("D4", 13))
    inputs = {"planes": encode([game]).astype("f4"), "komi": np.float32([-6.5])}
    session = onnxruntime.InferenceSession(tmp_path / "a.onnx")
    assert session.get_modelmeta().custom_metadata_map["name"] == "shipped/policy-value"
    assert b'.py", line' not in (tmp_path / "a.onnx").read_bytes()  # as in a stack trace
    _, *theirs = session.run(None, inputs)
    own = load_model("shipped").predict([game])
    for found, expected in zip(theirs, (own.value, own.score, own.ownership), strict=True):
        assert found == pytest.approx(expected, abs=0.01)
    refused = call("export", "shipped/9x9/rollout-policy", "--onnx", tmp_path / "b.onnx", status=2)
    assert "no network" in refused.stderr


@pytest.mark.slow
@pytest.mark.parametrize("model", ["9x9/sl-policy", "19x19/value", "zero-9x9"])
def test_the_other_networks_export(tmp_path, model):
    call("export", f"shipped/{model}", "--onnx", tmp_path / "model.onnx")
    outputs = onnxruntime.InferenceSession(tmp_path / "model.onnx").get_outputs()
    expected = load_model(f"shipped/{model}").description.outputs
    assert [output.name for output in outputs] == [name for name in expected if name != "move"]


@pytest.fixture
def two_versions(own_store):
    """Register the pretrained SL and RL policies as versions 1 and 2 of `keima-sl-policy`."""
    for name in ("sl-policy", "rl-policy"):
        to = Address(tag="keima.work", key=name, name=name, tags={"keima.stage": "sl-policy"})
        deliver(LogEntry(to=to, model={"name": name}), shipped_models(9) / name)


def weights_of(name):
    return path_digest(load_model(name).folder / "model.safetensors")


@pytest.mark.usefixtures("two_versions")
def test_the_latest_version_and_a_copied_one_load():
    assert weights_of("models:/keima-sl-policy/latest") == weights_of("shipped/9x9/rl-policy")
    tracking.client().copy_model_version("models:/keima-sl-policy/1", "released")
    assert weights_of("models:/released/1") == weights_of("shipped/9x9/sl-policy")


@pytest.mark.usefixtures("two_versions")
def test_an_alias_is_pinned_each_time_that_it_is_set(workspace, capsys):
    setting = "sl_policy.start=models:/keima-sl-policy@champion"
    for version in ("2", "1"):
        tracking.client().set_registered_model_alias("keima-sl-policy", "champion", version)
        address = f"models:/keima-sl-policy/{version}"
        assert prepare(workspace).sl_policy.start != address  # moving it alone changes nothing
        assert prepare(workspace, overrides=[setting]).sl_policy.start == address
        assert f"@champion is {address}." in capsys.readouterr().err
        assert read_recipe(workspace).sl_policy.start == address


@pytest.mark.usefixtures("two_versions")
def test_the_first_champion_must_beat_its_opponent(tmp_path):
    client, options = tracking.client(), ("--workers=1", "--champion=keima-sl-policy", "--size=9")
    for number in range(100):  # MLflow lists a hundred models at a time
        client.create_registered_model(f"another-{number}")
    lost = call("match", "p,temperature=9", "alphago,sims=0", "--games=4", *options, cwd=tmp_path)
    assert "@champion is not set. Version 1 " in lost.stdout
    assert not client.get_registered_model("keima-sl-policy").aliases
    won = call("match", "p", "random", "--games=10", *options, cwd=tmp_path)
    assert "@champion is now version 1" in won.stdout


@pytest.mark.parametrize(("status", "advice"), [(401, "needs a login"), (403, "refuses access")])
def test_a_server_that_refuses_is_not_called_a_wrong_address(status, advice, monkeypatch):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(status)

    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.server_port}")
        with pytest.raises(KeimaError, match=advice):
            load_model("models:/keima-value/1")
        server.shutdown()
