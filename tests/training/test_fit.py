import multiprocessing
import os
import signal
import time

import pytest
import torch
from support.games import make_positions, starter_records
from support.networks import ONE_CORE, tiny_policy, weights

from keima import KeimaError
from keima.training.fit import CHECKPOINT, fit
from keima.training.optimizers import Muon
from keima.training.settings import SlSettings
from keima.training.supervised import PolicyModule


class Watched(PolicyModule):
    """Records each step's examples and rate, and can be interrupted in a step."""

    def __init__(self, positions, interrupt=None, resources=ONE_CORE, **changes):
        settings = {"steps": 20, "batch_size": 8, "optimizer": "muon", "learning_rate": 0.01}
        settings |= {"warmup_steps": 3, "halve_every": 6, "evaluate_every": 5}
        settings = SlSettings(**settings | {"validation_positions": 20} | changes)
        network = tiny_policy(trunk="residual")
        super().__init__(network, [(positions, 8)], positions, settings, resources, seed=1)
        self.seen, self._interrupt = [], interrupt

    def training_step(self, batch):
        self.seen.append((batch["moves"].tolist(), self.optimizers().param_groups[0]["lr"]))
        if self._interrupt and len(self.seen) == 7:
            self._interrupt()
        return super().training_step(batch)


@pytest.fixture(scope="module")
def positions(tmp_path_factory):
    return make_positions(tmp_path_factory.mktemp("games"), starter_records()[:2])


@pytest.fixture(scope="module")
def unbroken(positions, tmp_path_factory):
    module = Watched(positions)
    return module, fit(module, tmp_path_factory.mktemp("unbroken"))


def assert_continues(unbroken, module, folder, done):
    whole, curves = unbroken
    assert fit(module, folder) == curves
    assert module.seen == whole.seen[done:]
    assert torch.equal(weights(module), weights(whole))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_and_fails_and_the_rerun_equals_an_unbroken_run(
    positions, unbroken, tmp_path, number
):
    handlers = [signal.getsignal(each) for each in (signal.SIGTERM, signal.SIGINT)]
    with pytest.raises(SystemExit) as stop:
        fit(Watched(positions, lambda: os.kill(os.getpid(), number)), tmp_path)
    assert stop.value.code == 128 + number
    assert [signal.getsignal(each) for each in (signal.SIGTERM, signal.SIGINT)] == handlers
    assert_continues(unbroken, Watched(positions), tmp_path, done=7)


def test_a_crash_loses_only_the_steps_since_the_checkpoint(positions, unbroken, tmp_path):
    with pytest.raises(ZeroDivisionError):
        fit(Watched(positions, lambda: 1 / 0), tmp_path)
    assert_continues(unbroken, Watched(positions), tmp_path, done=5)


def test_a_higher_step_limit_goes_on_and_a_lower_one_starts_afresh(positions, unbroken, tmp_path):
    fit(Watched(positions, steps=10), tmp_path)
    assert_continues(unbroken, Watched(positions), tmp_path, done=10)
    assert_continues(unbroken, Watched(positions), tmp_path, done=20)
    shorter = Watched(positions, steps=5)
    assert fit(shorter, tmp_path) == unbroken[1][:2]
    assert_continues(unbroken, Watched(positions), tmp_path, done=20)


def test_loader_processes_change_nothing(positions, unbroken, tmp_path):
    resources = ONE_CORE.model_copy(update={"loader_workers": 2})
    assert_continues(unbroken, Watched(positions, resources=resources), tmp_path, done=0)


def test_a_signal_to_the_whole_group_spares_the_loader(positions, unbroken, tmp_path):
    def signal_group():
        loaders = [child.pid for child in multiprocessing.active_children()]
        assert loaders
        for pid in [*(pid for pid in loaders if os.getpgid(pid) == os.getpgrp()), os.getpid()]:
            os.kill(pid, signal.SIGTERM)
        time.sleep(0.5)

    resources = ONE_CORE.model_copy(update={"loader_workers": 1})
    with pytest.raises(SystemExit):
        fit(Watched(positions, signal_group, resources=resources), tmp_path)
    assert_continues(unbroken, Watched(positions), tmp_path, done=7)


def test_figures_that_are_read_late_as_on_a_gpu_give_the_same_curves(
    positions, unbroken, tmp_path, monkeypatch
):
    monkeypatch.setattr(Watched, "steps_between_reads", 3)
    with pytest.raises(SystemExit):
        fit(Watched(positions, lambda: os.kill(os.getpid(), signal.SIGTERM)), tmp_path)
    assert_continues(unbroken, Watched(positions), tmp_path, done=8)


@pytest.mark.slow
def test_a_compiled_network_learns_the_same(positions, unbroken, tmp_path):
    compiled = Watched(positions, resources=ONE_CORE.model_copy(update={"compile": True}))
    losses = [point["loss"] for point in fit(compiled, tmp_path)[1:]]
    assert losses == pytest.approx([point["loss"] for point in unbroken[1][1:]], rel=0.01)


def test_the_rate_warms_up_and_halves(unbroken):
    rates = [rate for _, rate in unbroken[0].seen]
    assert rates[:7] == pytest.approx([0.0025, 0.005, 0.0075, 0.01, 0.01, 0.01, 0.005])


@pytest.mark.parametrize("optimizer", ["sgd", "shampoo"])
def test_divergence_and_a_damaged_checkpoint_get_clear_errors(positions, tmp_path, optimizer):
    with pytest.raises(KeimaError, match="not finite"):
        fit(Watched(positions, optimizer=optimizer, learning_rate=1e30), tmp_path)
    (tmp_path / CHECKPOINT).write_bytes(b"junk")
    with pytest.raises(KeimaError, match="damaged"):
        fit(Watched(positions), tmp_path)


def test_muon_skips_a_parameter_without_a_gradient():
    used, unused = (torch.nn.Parameter(torch.ones(2, 2, 3, 3)) for _ in range(2))
    used.sum().backward()
    Muon([used, unused], lr=0.1, weight_decay=0.5).step()
    assert (used < 1).all()
    assert (unused == 1).all()
