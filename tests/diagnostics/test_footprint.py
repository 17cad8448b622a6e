import re

import numpy as np
import pytest
import yaml
from support.apiserver import MANIFESTS
from support.kfp_spec import CHECKOUT

from keima.go import Game, legal_moves
from keima.networks.evaluator import NetOutput
from keima.pipeline.diagnostics.footprint import footprints
from keima.pipeline.diagnostics.machines import Machines
from keima.pipeline.diagnostics.sizes import Sizes
from keima.pipeline.workspace.scaffold import read_recipe
from keima.search.batched import BatchedSearch, run_batched
from keima.search.interface import Evaluators
from keima.stages.recipe import load_recipe, recipe_names
from keima.stages.table import stage_table

GIB = 2**30


def volume_gib(name):
    """What docs/kubernetes.md gives for the recipe, or else what the manifest claims."""
    docs = (CHECKOUT / "docs/kubernetes.md").read_text()
    if row := re.search(rf"^\| `{name}` \|.* (\d+)([GT])i \|$", docs, re.MULTILINE):
        return int(row[1]) * (1024 if row[2] == "T" else 1)
    claim = yaml.safe_load((MANIFESTS / "volume.yaml").read_text())
    return int(claim["spec"]["resources"]["requests"]["storage"].removesuffix("Gi"))


def on_pods(recipe):
    return footprints(recipe, Machines.pods(recipe))


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_fits_its_pods_and_its_volume(name):
    recipe = load_recipe(name)
    needs = on_pods(recipe)
    for stage in stage_table(recipe):
        assert needs[stage.name].memory < 0.85 * GIB * recipe.cluster.pod(stage.kind).memory_gb
    assert sum(need.disk for need in needs.values()) < 0.85 * GIB * volume_gib(name)


def test_blocks_of_64_games_would_not_fit_a_pod_of_zero_paper():
    recipe = load_recipe("zero-paper", ["zero.self_play.games_per_block=64"])
    assert on_pods(recipe)["zero-1-10"].memory > GIB * recipe.cluster.zero.memory_gb


def test_a_games_share_of_the_memory_covers_a_real_tree():
    def per_game(games):
        recipe = load_recipe("zero-paper", [f"zero.self_play.games_per_block={games}"])
        return on_pods(recipe)["zero-1-10"].memory / recipe.cluster.zero.cpus

    logits = 3 * np.random.default_rng(0).standard_normal(362, np.float32)

    def network(games, _):
        allowed = np.pad(legal_moves(games), ((0, 0), (0, 1)))
        return NetOutput(np.where(allowed, logits, -np.inf), np.zeros(len(games), np.float32))

    settings, peak = load_recipe("zero-paper").zero.search, 0
    search = BatchedSearch(Game(19), Evaluators.of(network), settings, np.random.default_rng(0))
    for _ in range(6):
        (found,) = run_batched([search.search(settings.simulations, explore=True)])
        peak = max(peak, search.tree.memory)
        search.advance(found.action)
    assert peak < per_game(17) - per_game(16) < 2.5 * peak


@pytest.mark.parametrize("run", ["smoke", "zero_smoke"])
def test_the_disk_is_near_that_of_a_real_run(request, run):
    root = request.getfixturevalue(run)
    files = [f for name in ("data", "out", "work", ".dvc/cache") for f in (root / name).rglob("*")]
    used = sum({f.stat().st_ino: f.stat().st_size for f in files if f.is_file()}.values())
    recipe = read_recipe(root)
    expected = sum(need.disk for need in footprints(recipe, Machines.here(recipe), root).values())
    assert 1 / 2 < expected / used < 2


def test_the_papers_networks_have_their_known_sizes():
    policy = Sizes.of(load_recipe("paper")).networks["policy"]
    zero = Sizes.of(load_recipe("zero-paper")).networks["zero"]
    weights = 25 * 48 * 192 + 11 * 9 * 192 * 192 + 192
    assert policy.operations == 2 * 361 * weights
    assert policy.parameters == weights + 12 * 192 + 361
    assert zero.operations == pytest.approx(2 * 361 * 38 * 9 * 256 * 256, rel=0.01)
