"""`keima export --bundle`, and the bundle as another team runs it."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from support import oracle, tracking
from support.bundle import bare_prediction, run_bare
from support.commands import call
from support.games import actions, random_record
from support.networks import tiny_policy, tiny_value

import keima
from keima.base.files import path_digest, read_json, write_json
from keima.go import WHITE, Game
from keima.go.coordinates import to_vertex
from keima.models import load_model
from keima.models.bundle.card import model_card
from keima.models.export import graph_metadata
from keima.models.resolve import SHIPPED_POLICY_VALUE
from keima.models.standalone import encoder
from keima.models.standalone.predict import Predictor
from keima.networks.settings import ZeroArchitecture
from keima.networks.zero import ZeroNetwork

KO = "A2 B2 B1 C1 pass A1"


@pytest.fixture(scope="module")
def shipped(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bundle")
    call("export", "shipped", "--bundle", folder)
    return folder


def metadata(graph):
    return onnxruntime.InferenceSession(graph).get_modelmeta().custom_metadata_map


def assert_predicts_as_keima(found, model, game):
    own = {
        name: x[0] for name, x in vars(load_model(model).predict([game])).items() if x is not None
    }
    assert found.keys() == own.keys()
    assert found.get("move") == own.pop("move", None)
    for name, expected in own.items():
        assert found[name] == pytest.approx(expected, rel=2e-3, abs=2e-3), name
    if "policy" in own:
        assert (np.array(found["policy"]) == 0).tolist() == (own["policy"] == 0).tolist()


def assert_holds_no_path(bundle, *folders):
    folders = (
        bundle,
        Path(keima.__file__).parent,
        Path(torch.__file__).parent,
        sys.prefix,
        *folders,
    )
    for file in bundle.iterdir():
        assert not [each for each in folders if str(each).encode() in file.read_bytes()], file


def tiny_zero(game="go", **shape):
    return ZeroNetwork.new(ZeroArchitecture(depth=1, width=16, **shape), 7, 6.5, 0, game)


def test_it_runs_with_numpy_and_onnx_runtime_alone(shipped):
    found = bare_prediction(shipped, "--size=13", "--komi=0.5", "--handicap=D4 K10", "k4", "pass")
    start = Game(13, 0.5, black=actions("D4 K10", 13), first=WHITE)
    assert_predicts_as_keima(found, "shipped", start.after(actions("K4 pass", 13)))


def test_the_cards_examples_run(shipped):
    card = (shipped / "README.md").read_text()
    move = load_model("shipped").predict([Game(19).after(actions("D4 C3", 19))]).move[0]
    command = re.search(r"^python (.+)", card, re.MULTILINE)[1].split()
    printed = run_bare(*command, cwd=shipped).stdout
    assert printed.startswith(f"All 24 test vectors are reproduced.\nmove   {move}, ")
    program = re.search(r"```python\n(.*?)```", card, re.DOTALL)[1]
    assert run_bare("-c", program, cwd=shipped).stdout == f"{move}\n"


def test_its_encoder_is_the_oracle(shipped):
    source = Path(sys.modules[oracle.planes.__module__].__file__)
    assert (shipped / "encoder.py").read_bytes() == source.read_bytes()


def test_it_names_and_credits_the_model_and_holds_no_path(shipped):
    weights = path_digest(SHIPPED_POLICY_VALUE / "model.safetensors")
    expected = {"name": "shipped/policy-value", "weights": weights, "planes": "48", "komi": "7.5"}
    assert expected.items() <= metadata(shipped / "model.onnx").items()
    card = (shipped / "README.md").read_text()
    assert weights in card
    assert "David J. Wu and the KataGo project" in card
    assert re.findall(r"\]\((?!https:)", card) == []
    assert "MIT License" in (shipped / "LICENSE").read_text()
    assert_holds_no_path(shipped)


def test_the_vectors_have_ladders_a_ko_and_a_handicap(shipped):
    vectors = read_json(shipped / "test_vectors.json")
    used = np.any([["1" in plane for plane in each["planes"]] for each in vectors], axis=0)
    # Only the plane of zeros is unused, and those of some large captures and self-ataris.
    assert set(np.flatnonzero(~used)) <= {25, 26, 33, 34, 47}
    ko = next(each for each in vectors if each["moves"] == KO.split())
    point = actions("B1", ko["size"])[0]
    assert (ko["planes"][2][point], ko["legal"][point]) == ("1", "0")
    assert any(each["handicap"] for each in vectors)


@pytest.mark.parametrize(
    ("file", "old", "new", "wrong"),
    [
        ("encoder.py", "out[44, [move", "out[47, [move", "planes"),
        ("predict.py", "else -komi", "else komi", "score"),
    ],
)
def test_the_vectors_catch_a_mistake(shipped, tmp_path, file, old, new, wrong):
    changed = shutil.copytree(shipped, tmp_path / "changed") / file
    changed.write_text(changed.read_text().replace(old, new))
    refused = run_bare(changed.with_name("predict.py"), status=2)
    assert wrong in refused.stderr.partition("is not reproduced: ")[2]


@pytest.mark.parametrize(
    ("moves", "options", "complaint"),
    [
        ("D4 D4", {}, "move 2, D4, is on a stone"),
        (f"{KO} B1", {}, "move 7, B1, .* retakes a ko"),
        ("I4", {}, "'I4' is not a point"),
        ("K10", {"size": 9}, "not a point of a 9x9 board"),
        ("", {"size": 20}, "from 5 to 19 cannot read 20x20"),
        ("", {"komi": np.nan}, "finite"),
        ("", {"handicap": ["pass"]}, "cannot be a pass"),
    ],
)
def test_a_bad_game_is_refused(shipped, moves, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        Predictor(shipped).predict(moves.split(), **options)


@pytest.mark.parametrize("size", [5, 9, 19])
def test_the_encoder_names_the_points_as_keima_does(size):
    for action in range(size**2 + 1):
        assert encoder.to_vertex(action, size) == to_vertex(action, size)
    assert encoder.from_vertex("a1", size) == size * (size - 1)


@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: tiny_zero(value_head="territory", policy_head="dense"), id="zero"),
        pytest.param(lambda: tiny_value(7), id="value"),
    ],
)
def test_a_network_for_one_board_and_komi(tmp_path, make):
    (network := make()).save(model := tmp_path / "private-name")
    write_json(model / "metrics.json", {"test": {"mse": 0.123456, "a\n# [b](c)": 2}})
    call("export", model, "--bundle", bundle := tmp_path / "new/bundle")
    played = random_record(7, seed=1, moves=41).actions
    found = bare_prediction(bundle, *(to_vertex(action, 7) for action in played))
    game = Game(7, network.description.komi).after(played, lenient=True)
    assert_predicts_as_keima(found, model, game)

    card = (bundle / "README.md").read_text()
    assert re.search(r"^    test\.mse +0\.1235\n    test\.a\\n# \[b\]\(c\) +2$", card, re.MULTILINE)
    assert f"knows only even games at komi {game.komi}" in card
    assert "KataGo" not in card
    assert_holds_no_path(bundle, "private-name")
    for options in ({"komi": 0.5}, {"handicap": ["C3", "E5"]}, {"size": 9}):
        with pytest.raises(ValueError, match=r"only even games|for 7x7 cannot read 9x9"):
            Predictor(bundle).predict([], **options)


def test_the_champion_replaces_an_earlier_bundle(smoke, shipped, tmp_path):
    model, client = smoke / "out/sl-policy", tracking.client()
    version = client.search_model_versions(f"tags.`keima.output` = '{path_digest(model)}'")[0]
    copied = client.copy_model_version(f"models:/{version.name}/{version.version}", "bundled")
    client.set_registered_model_alias("bundled", "champion", copied.version)
    bundle = shutil.copytree(shipped, tmp_path / "bundle")
    (bundle / "notes.txt").write_text("mine")

    call("export", "models:/bundled@champion", "--bundle", bundle)
    assert_predicts_as_keima(bare_prediction(bundle, KO), model, Game(9).after(actions(KO, 9)))
    found = metadata(bundle / "model.onnx")
    assert (found["name"], found["version"]) == ("models:/bundled@champion", "models:/bundled/1")
    assert found["data"] == json.loads((model / "model.json").read_text())["data"]
    top1 = re.search(r"test\.top1 +(.+)", (bundle / "README.md").read_text())[1]
    assert float(top1) == round(read_json(model / "metrics.json")["test"]["top1"], 4)
    assert (bundle / "notes.txt").read_text() == "mine"
    assert_holds_no_path(bundle, smoke.parent)


def test_a_network_that_started_from_the_pretrained_one_credits_katago(tmp_path):
    (network := tiny_zero()).annotate(start=path_digest(SHIPPED_POLICY_VALUE))
    network.save(tmp_path)
    card = model_card(tmp_path, graph_metadata(tmp_path, {}))
    assert "Its training started from Keima's pretrained model `shipped/policy-value`" in card
    assert "KataGo project" in card


@pytest.mark.parametrize("is_distilled", [True, False])
def test_a_later_descendant_of_a_distilled_network_says_so(tmp_path, is_distilled):
    (network := tiny_zero()).annotate(start="an earlier champion", is_distilled=is_distilled)
    network.save(tmp_path)
    card = model_card(tmp_path, graph_metadata(tmp_path, {}))
    assert ("learnt from a teacher" in card) == is_distilled


def test_chess_exports_as_a_graph_but_not_as_a_bundle(tmp_path):
    tiny_zero("chess", policy_head="convolutional").save(model := tmp_path / "model")
    refused = call("export", model, "--bundle", tmp_path / "bundle", status=2)
    assert "knows only Go, and this model plays chess" in refused.stderr
    call("export", model, "--onnx", tmp_path / "chess.onnx")
    assert metadata(tmp_path / "chess.onnx")["game"] == "chess"


def test_what_cannot_be_bundled_is_refused_and_nothing_is_written(tmp_path):
    (network := tiny_policy()).annotate(encoder="own_planes:WithLines")
    network.save(tmp_path / "plugged")
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/README.md").write_text("mine")
    before = path_digest(tmp_path)
    for arguments, complaint in [
        ("plugged --bundle new", "planes of plug-in own_planes:WithLines"),
        ("shipped/9x9/rollout-policy --bundle new", "no network"),
        ("models:/nothing@champion --bundle new", "MLflow has no model"),
        ("shipped --bundle mine", "is not a bundle"),
        ("shipped --bundle mine/README.md", "is not a bundle"),
        ("shipped", "either --bundle"),
        ("shipped --bundle new --onnx new.onnx", "either --bundle"),
    ]:
        assert complaint in call("export", *arguments.split(), cwd=tmp_path, status=2).stderr
    assert path_digest(tmp_path) == before
