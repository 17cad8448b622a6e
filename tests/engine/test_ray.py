import json
import sys
from pathlib import Path
from unittest.mock import MagicMock

import psutil
import pytest
from support.commands import free_port, refusal, run, wait_for
from support.gtp import gtp
from support.ray_cluster import outward, sockets

from keima.base.errors import KeimaError
from keima.models.resolve import SHIPPED_POLICY_VALUE
from keima.players.engine.ray_workers import RayWorkers
from keima.players.engine.settings import EngineSettings
from keima.players.parsing import parse_player

TESTS = Path(__file__).parents[1]


@pytest.mark.parametrize(
    ("player", "complaint"),
    [
        ("alphago,network_workers=2", "with cluster="),
        ("uct,cluster=local", "for alphago or zero"),
        ("alphago,cluster=somewhere", "Write local, HOST:PORT"),
    ],
)
def test_bad_keys_are_refused(player, complaint):
    with pytest.raises(KeimaError, match=complaint):
        parse_player(player)


def test_without_ray_only_a_cluster_is_refused(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    assert parse_player("alphago,from=shipped,sims=1").bot()
    with pytest.raises(KeimaError, match=r"pip install 'keima\[distributed\]'"):
        parse_player("alphago,cluster=local")


def test_a_cluster_that_is_not_there_is_one_line():
    player = f"alphago,from=shipped,cluster=127.0.0.1:{free_port()}"
    assert "Cannot join the Ray cluster" in refusal("match", player, "random")


@pytest.mark.slow
@pytest.mark.ci
def test_a_local_cluster_stays_on_loopback_and_a_hung_worker_is_left_until_it_wakes():
    with gtp("alphago,from=shipped,cluster=local,seconds=1.5") as engine:
        engine("genmove b")
        family = psutil.Process(engine.process.pid).children(recursive=True)
        assert not outward(sockets(engine.process.pid))
        assert not [each for each in family if "dashboard.py" in " ".join(each.cmdline())]
        (worker,) = (each for each in family if "ray::Worker" in " ".join(each.cmdline()))
        worker.suspend()
        engine("genmove w", "genmove b")
        worker.resume()
        engine("genmove w", "genmove b")
        said = engine.quit()
    assert "the master searches alone.\nThe workers are back." in said
    wait_for(lambda: not [p for p in family if p.is_running() and p.status() != "zombie"])


@pytest.mark.slow
@pytest.mark.ci
def test_a_game_under_a_clock_goes_on_while_a_node_dies_and_another_joins(program):
    program("gnugo")
    command = (sys.executable, TESTS / "support/faulty_cluster_game.py")
    found = json.loads(run(*command, env={"PYTHONPATH": str(TESTS)}).stdout.splitlines()[-1])
    assert (found["reason"], found["outward"]) == ("", [])
    assert found["result"][-1].isdecimal()  # by the count, and not on time
    loss = found["ready"].index(1, 2)
    assert 2 in found["ready"][loss:]


@pytest.mark.slow
def test_a_tournament_enters_it(workspace):
    players = "players: [distributed, random], player_settings: {distributed: {sims: 6}}"
    run("keima", "init", f"--set=tournament={{{players}}}", cwd=workspace)
    run("keima", "stage", "tournament", cwd=workspace)
    rows = json.loads((workspace / "out/tournament/standings.json").read_text())["rows"]
    assert [(row["player"], row["games"]) for row in rows] == [("distributed", 2), ("random", 2)]
    assert rows[0]["budget"] == "6 sims"


def test_only_a_worker_that_reserved_a_gpu_may_use_one(monkeypatch):
    """Ray is replaced, since no machine that runs these tests need have a GPU to reserve."""
    monkeypatch.setitem(sys.modules, "ray", ray := MagicMock())
    monkeypatch.setattr("keima.players.engine.ray_workers.connect", lambda *_: None)
    ray.wait.return_value = [], []
    RayWorkers(
        SHIPPED_POLICY_VALUE, EngineSettings(cluster="local", rollout_workers=1, worker_gpus=1)
    )
    options = ray.remote()().options
    gpus = [each.kwargs.get("num_gpus", 0) for each in options.call_args_list]
    devices = [each.args[0].devices for each in options().remote.call_args_list]
    assert (gpus, devices) == ([0, 1], ["cpu", "auto"])
