import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from support.commands import call, run

from keima import KeimaError
from keima.arena.standings import Standings
from keima.base.files import read_json
from keima.base.plugins import ALLOWED, load_plugin
from keima.go import BLACK, Game
from keima.go.match_state import MatchState
from keima.models import load_model
from keima.models.loading import load_network
from keima.networks.zero import ZeroNetwork
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare
from keima.players.parsing import parse_player
from keima.stages.recipe import load_recipe, missed_settings, to_yaml
from keima.stages.table import stage_table

EXAMPLES = Path(__file__).parents[2] / "examples"
TRUNK = "sl_policy.network.trunk=own_trunk:dilated"
ALL_FOUR = [
    TRUNK,
    "sl_policy.network.trunk_settings.dilation=3",
    "sl_policy.network={encoder: 'own_planes:WithLines', encoder_settings: {lines: 2}}",
    "sl_policy={loss: 'own_loss:smoothed', loss_settings: {share: 0.5}}",
    "tournament.players=[own_player:Shortlist, rvp, random]",
    "tournament.player_settings.Shortlist.moves=2",
]


def forget_modules(folder):
    for file in folder.glob("*.py"):
        sys.modules.pop(file.stem, None)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """A copy of the examples, outside the checkout and on the path."""
    copy = shutil.copytree(EXAMPLES, tmp_path / "mine", ignore=shutil.ignore_patterns("__*"))
    monkeypatch.syspath_prepend(copy)
    monkeypatch.setenv("PYTHONPATH", str(copy))
    monkeypatch.setenv(ALLOWED, "")
    forget_modules(copy)  # another test may have imported the checkout's own examples
    yield copy
    forget_modules(copy)


def test_the_four_examples_run_through_the_pipeline(workspace, own_store, monkeypatch, tmp_path):
    recipe, out = prepare(workspace, overrides=ALL_FOUR), workspace / "out"
    for stage in stage_table(recipe):
        if stage.plugins:
            run_stage(workspace, recipe, stage.name)
    first, _, dilated, *_ = load_network(out / "value").trunk
    assert (first.in_channels, dilated.dilation) == (50, (3, 3))
    last = pd.read_csv(out / "sl-policy/curves.csv").iloc[-1]
    assert last["loss"] > last["train_cross_entropy"] + 0.2
    assert read_json(out / "sl-policy/metrics.json")["test"]["top1"] > 0.1
    rows = {row.player: row for row in Standings.load(out / "tournament").rows}
    assert rows.keys() == {"Shortlist", "rvp", "random"}
    player = f"own_player:Shortlist,from={workspace},moves=1,name=own"
    (top_move,) = load_model(out / "sl-policy").predict([Game(9)]).policy.argmax(1)
    assert parse_player(player).bot().move(MatchState(9, 7.5), BLACK) == top_move
    assert (
        "own scored"
        in call("match", player, "random", "--games=2", "--workers=1", cwd=tmp_path).stdout
    )

    monkeypatch.setenv(ALLOWED, "")
    del sys.modules["own_trunk"]
    received = shutil.copytree(out / "sl-policy", tmp_path / "received")
    with pytest.raises(KeimaError, match="needs the plug-in own_trunk:dilated"):
        load_model(received)
    assert "own_trunk" not in sys.modules
    model = load_model(received, ["own_trunk:dilated", "own_planes:WithLines"])
    assert model.predict([Game(9)]).policy.sum() == pytest.approx(1)


@pytest.mark.slow
def test_dvc_retrains_after_an_edit_of_the_plugin(workspace, own_store, folder, tmp_path):
    def stages():
        options = {"cwd": tmp_path, "env": {"PYTHONPATH": folder.name}}
        return run("keima", "run", workspace, "--set", TRUNK, **options).stderr.splitlines()

    assert "sl-policy" in stages()
    assert "sl-policy" not in stages()
    (file := folder / "own_trunk.py").write_text(file.read_text().replace("ReLU", "ELU"))
    assert {"sl-policy", "rollout-policy"} & set(stages()) == {"sl-policy"}


@pytest.mark.parametrize(
    ("file", "old", "new", "changed"),
    [
        ("own_trunk.py", "ReLU", "ELU", "sl-policy rl-policy value-games value tournament report"),
        ("own_trunk.py", "few layers", "a few layers", ""),
        ("own_loss.py", "0.1", "0.2", "sl-policy"),
        ("own_player.py", "argmin", "argmax", "tournament"),
        ("helper.py", "1", "2", "sl-policy"),
    ],
)
def test_its_source_is_in_the_fingerprints_of_its_stages(folder, file, old, new, changed):
    (folder / "helper.py").write_text("ONE = 1")
    (loss := folder / "own_loss.py").write_text(loss.read_text() + "import helper")
    stages = stage_table(load_recipe("smoke", ALL_FOUR))
    before = [Sources().listing(stage) for stage in stages]
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    after = {stage.name: Sources().listing(stage) for stage in stages}
    assert [
        name for name, own in zip(after, before, strict=True) if own != after[name]
    ] == changed.split()


def test_an_entry_point_names_one_too(folder):
    (metadata := folder / "mine-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: mine\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[keima.plugins]\nwide = own_trunk:dilated\n")
    recipe = load_recipe("zero-smoke", ["zero.network={trunk: wide, separate_trunks: true}"])
    network = ZeroNetwork.new(recipe.zero.network, 5, 0, 0)
    assert network.trunk[2].dilation == network.value_trunk[2].dilation == (2, 2)
    assert stage_table(recipe)[0].plugins == ("own_trunk",)
    assert load_plugin("wide", {"dilation": "4"}).keywords == {"dilation": 4}


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        (["sl_policy.network.trunk=resnet"], "cannot be 'resnet'. Write plain, residual, or a"),
        (["sl_policy.network.trunk=nowhere:trunk"], "No module named 'nowhere'.*PYTHONPATH"),
        (["sl_policy.network.trunk=own_trunk:lost"], "has no attribute 'lost'"),
        (["sl_policy.network.trunk=broken:trunk"], "SyntaxError"),
        (
            [TRUNK, "sl_policy.network.trunk_settings.dilaton=1"],
            "no setting 'dilaton'. It has dilation",
        ),
        ([TRUNK, "sl_policy.network.trunk_settings.dilation=wide"], "Check the setting dilation"),
        (["value.loss_settings.share=1"], "value.loss names no plug-in"),
        (["tournament.player_settings.p.moves=1"], "has no plug-in 'p'"),
    ],
)
def test_a_mistake_is_refused_with_the_recipe(folder, settings, complaint):
    (folder / "broken.py").write_text("def")
    with pytest.raises(KeimaError, match=complaint):
        load_recipe("smoke", settings)


def test_settings_keep_their_types_and_can_be_cleared(folder):
    (folder / "typed.py").write_text(
        "from __future__ import annotations\n"
        "from typing import Literal\n"
        "def loss(outputs: OnlyForTypeCheckers, batch, *, eps=1, kind: Literal['1e-05'] = ''): ..."
    )
    settings = "value={loss: 'typed:loss', loss_settings: {eps: 0.00001, kind: '1e-05'}}"
    (file := folder / "params.yaml").write_text(to_yaml(load_recipe("smoke", [settings])))
    assert load_recipe(file).value.loss_settings == {"eps": 1e-5, "kind": "1e-05"}
    cleared = load_recipe(file, ["value.loss=null", "value.loss_settings={}"])
    assert cleared.value == load_recipe("smoke").value
    assert "value.loss_settings.eps=1.0e-05" in missed_settings(cleared, str(file), [])
