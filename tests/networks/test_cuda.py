"""The choice and use of GPUs, with stand-ins for the driver's library and for a card."""

import sys
import threading

import pytest
import torch
from support.commands import run
from support.driver import driver

from keima.base.errors import KeimaError, one_line_errors
from keima.base.seeds import stream
from keima.base.settings import Resources
from keima.go import Game
from keima.models.loading import Placement, load_evaluator, load_rollout
from keima.models.resolve import SHIPPED_POLICY_VALUE, shipped_models
from keima.networks.hardware import Hardware
from keima.search.interface import Evaluators
from keima.search.settings import SearchSettings
from keima.search.threaded import ThreadedSearch

CHOOSE = """
import sys, torch
from keima.base.errors import one_line_errors
from keima.base.settings import Resources
from keima.networks.hardware import Hardware
torch.version.cuda, torch.cuda.is_available = sys.argv[1] or None, lambda: False
with one_line_errors():
    Hardware.choose(Resources(device="cuda"))
"""


@pytest.mark.parametrize(
    ("supported", "build", "complaint"),
    [
        (12040, "13.0", "12.4, and torch is built for CUDA 13.0. Install a newer driver (580"),
        (12040, "", "This torch is a CPU build. Install a build for CUDA 12.4 or earlier"),
        (12040, "12.6", "The NVIDIA driver shows no GPU"),
        (None, "13.0", "There is no NVIDIA driver here"),
    ],
)
def test_the_error_names_the_driver(tmp_path, supported, build, complaint):
    result = run(sys.executable, "-c", CHOOSE, build, env=driver(tmp_path, supported), status=2)
    assert complaint in result.stderr


@pytest.fixture
def card(monkeypatch):
    """A function that makes torch see a card, for a build with the kernels of CUDA 13."""
    built = ["sm_75", "sm_80", "sm_90a", "sm_100", "compute_100"]
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "card")
    return lambda *version: monkeypatch.setattr(
        torch.cuda, "get_device_capability", lambda: version
    )


@pytest.mark.parametrize(
    ("version", "kind"), [((6, 1), "cpu"), ((8, 9), "cuda"), ((12, 0), "cuda")]
)
def test_auto_takes_only_a_card_that_torch_has_kernels_for(card, version, kind):
    card(*version)
    assert Hardware.choose(Resources(precision="fp32")).device.type == kind


def test_a_card_without_kernels_is_explained(card, capsys):
    card(7, 0)
    Hardware.choose(Resources())
    assert "run on the CPU. This torch has no kernels for the card" in capsys.readouterr().err
    with pytest.raises(KeimaError, match=r"capability is 7\.0\. Install a torch for CUDA 12\.6"):
        Hardware.choose(Resources(device="cuda"))


def test_a_driver_with_no_usable_gpu_keeps_the_cpus_16_bit_integers(tmp_path):
    script = (
        "from keima.go import Game\n"
        "from keima.models.loading import Placement, load_evaluator\n"
        "from keima.models.resolve import SHIPPED_POLICY_VALUE as model\n"
        "for device in ('auto', 'cpu'):\n"
        "    print(load_evaluator(model, Placement(device))([Game(9)]).ownership.tolist())"
    )
    environment = driver(tmp_path, 12040) | {"KEIMA_PRECISION": ""}
    chosen, on_cpu = run(sys.executable, "-c", script, env=environment).stdout.splitlines()
    assert chosen == on_cpu


def test_running_out_of_gpu_memory_is_one_line_that_names_the_setting(capsys):
    with pytest.raises(SystemExit, match="2"), one_line_errors():
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB.")
    (line,) = capsys.readouterr().err.splitlines()
    assert "lower resources.cores" in line


def test_each_device_evaluates_on_one_lasting_thread():
    threads, network = [set(), set()], load_evaluator(SHIPPED_POLICY_VALUE, Placement("cpu"))

    def on_device(number):
        def evaluate(games, seeds):
            threads[number].add(threading.get_native_id())
            return network(games, seeds)

        return Evaluators.of(evaluate)

    rollout = load_rollout(shipped_models(9) / "rollout-policy")
    arguments = Game(9, 7.5), [on_device(0), on_device(1)], SearchSettings(), stream(0, "test")
    search = ThreadedSearch(*arguments, rollout=rollout, threads=2)
    for _ in range(10):
        search.run(100)
    assert list(map(len, threads)) == [1, 1]
