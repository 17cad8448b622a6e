import errno
import json
import re
from pathlib import Path

import pytest
from support import tracking
from support.commands import call

from keima.base.files import path_digest
from keima.models.registry.connection import unreachable
from keima.models.resolve import shipped_models
from keima.pipeline.tracking.client import deliver
from keima.pipeline.tracking.outbox import Address, LogEntry

NINE = [f"shipped/9x9/{name}" for name in ("sl-policy", "rl-policy", "value")]


def register(folder, key):
    to = Address(tag="keima.work", key=key, name=key, tags={"keima.stage": "sl-policy"})
    deliver(LogEntry(to=to, model={"keima.recipe": key}, model_name="club"), folder)


def listed(*name):
    rows = json.loads(call("models", "list", *name, "--json").stdout)
    return [(row["name"], row["version"], row["board"], row["aliases"]) for row in rows]


def champion():
    return int(tracking.client().get_model_version_by_alias("club", "champion").version)


def test_equal_weights_register_once_and_boards_do_not_mix(own_store):
    for key, size in (("a", 9), ("b", 9), ("c", 19)):
        register(shipped_models(size) / "sl-policy", key)
    register(shipped_models(9) / "rl-policy", "d")
    assert listed() == [("club", 2, "9x9", []), ("club-19x19", 1, "19x19", [])]
    refused = call("models", "promote", "club", "shipped/19x19/rl-policy", status=2)
    assert "club is for 9x9, and this model for 19x19" in refused.stderr


def test_the_board_of_a_version_without_tags_is_read_from_its_model(own_store):
    register(shipped_models(19) / "sl-policy", "old")
    tracking.client().delete_model_version_tag("club", "1", "keima.board")
    register(shipped_models(9) / "sl-policy", "new")
    assert listed() == [("club", 1, "19x19", []), ("club-9x9", 1, "9x9", [])]


def test_each_rollback_undoes_one_more_promotion(own_store):
    for name in NINE:
        call("models", "promote", "club", name, "--reason", f"[b]{name}")
    assert listed("club")[-1] == ("club", 3, "9x9", ["champion"])
    for expected in (2, 1):
        call("models", "rollback", "club")
        assert champion() == expected
    assert "no earlier champion" in call("models", "rollback", "club", status=2).stderr
    shown = call("models", "show", "club").stdout
    assert re.findall(r"version (\d): ", shown) == ["1", "2", "3", "2", "1"]
    assert "version 3: [b]shipped/9x9/value" in shown


def test_a_rollback_undoes_a_move_that_another_program_made(own_store):
    for name in NINE:
        call("models", "promote", "club", name)
    tracking.client().set_registered_model_alias("club", "champion", "1")
    assert "version 1: Keima has no record" in call("models", "show", "club/2").stdout
    call("models", "rollback", "club")
    assert champion() == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("promote", "club", "7"), "MLflow has no model models:/club/7"),
        (("show", "nobody"), "no registered model 'nobody'. It has club"),
        (("show", "club@nobody"), "MLflow has no model"),
        (("list", "it's"), "no registered model"),
        (("rollback", "nobody"), "no registered model"),
        (("promote", "a/b:c", NINE[1]), "cannot be a model's name"),
    ],
)
def test_a_wrong_name_is_refused_in_one_line(own_store, arguments, message):
    call("models", "promote", "club", NINE[0])
    assert message in call("models", *arguments, status=2).stderr
    assert champion() == 1


def test_a_version_shows_where_it_came_from(smoke):
    model, (archive,) = smoke / "out/value", (smoke / "data").iterdir()
    shown = json.loads(call("models", "show", model, "--json").stdout)
    own = shown["summary"]
    assert (own["name"], own["board"], own["started_from"]) == ("smoke-value", "9x9", "sl")
    assert own["weights"] == path_digest(model / "model.safetensors")
    error = json.loads((model / "metrics.json").read_text())["test"]["mse"]
    assert own["metrics"]["test.mse"] == pytest.approx(error, rel=1e-5)
    assert (shown["archives"], shown["data"]) == ([archive.name], path_digest(smoke / "data"))
    assert shown["settings"]["value.steps"] == "20"


def test_a_full_disk_is_not_called_a_wrong_address():
    with (
        pytest.raises(OSError, match="No space") as raised,
        Path("/dev/full").open("wb", 0) as full,
    ):
        full.write(b"x")
    assert raised.value.errno == errno.ENOSPC
    assert "Its disk is full." in str(unreachable(raised.value))
