"""The batched and the threaded driver, on the same positions with the same evaluators."""

import numpy as np
import pytest
import torch
from support.games import starter_records
from support.networks import ONE_CORE

from keima.models.resolve import SHIPPED_ZERO, shipped_models
from keima.networks.hardware import Hardware
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.players.variants import Models
from keima.search.batched import BatchedSearch
from keima.search.go_priors import GoPriors
from keima.search.interface import Evaluators
from keima.search.settings import SearchSettings, ZeroSearchSettings
from keima.search.threaded import ThreadedSearch

MODELS = Models(shipped_models(9), resources=ONE_CORE)
ROOTS = [record.replay(6 + 3 * n) for n, record in enumerate(starter_records()[:6])]


@pytest.fixture(scope="module")
def zero():
    network = ZeroNetwork.load(SHIPPED_ZERO)
    return Evaluators.of(
        network_evaluator(
            network, Hardware(torch.device("cpu"), torch.float32, threads=1), fill_eyes=False
        )
    )


def both(root, evaluators, settings, threads=1):
    rng = np.random.default_rng(0)
    for search in (
        BatchedSearch(root, evaluators, settings, rng),
        ThreadedSearch(root, [evaluators], settings, rng, rollout=MODELS.rollout, threads=threads),
    ):
        search.run(settings.simulations)
        assert (search.tree.in_flight, search.result().visits.sum()) == (0, settings.simulations)
        yield search.result()


def by_action(result):
    return np.bincount(result.actions, result.visits, 82)


@pytest.mark.parametrize(
    "changes", [{}, {"untried_value": "parent", "exploration_base": 50, "leaves_per_batch": 3}]
)
def test_with_one_thread_they_make_the_same_visits(zero, changes):
    for root in ROOTS:
        batched, threaded = both(root, zero, ZeroSearchSettings(simulations=96, **changes))
        assert by_action(batched).tolist() == by_action(threaded).tolist()
        assert batched.root_value == pytest.approx(threaded.root_value, abs=1e-5)


def test_so_they_do_with_the_separate_networks_of_2016():
    evaluators = Evaluators(GoPriors(MODELS.evaluator("sl-policy")), MODELS.evaluator("value"))
    settings = SearchSettings(simulations=48, expansion_threshold=0, leaves_per_batch=1)
    for root in ROOTS:
        batched, threaded = both(root, evaluators, settings)
        assert by_action(batched).tolist() == by_action(threaded).tolist()


@pytest.mark.parametrize("rollouts", [None, MODELS.rollout.rollouts])
def test_with_three_threads_most_visits_go_to_the_same_moves(zero, rollouts):
    evaluators = Evaluators(zero.policy, zero.value, rollouts)
    settings = SearchSettings(simulations=200, exploration=3, virtual_loss=1, leaves_per_batch=4)
    shared = [
        np.minimum(*map(by_action, both(root, evaluators, settings, threads=3))).sum() / 200
        for root in ROOTS
    ]
    assert np.mean(shared) > 0.7
