"""Work that several processes or runs share: a shard, and the outbox."""

import subprocess

import pytest
from filelock import FileLock
from support.commands import started

from keima.pipeline.tracking.outbox import Address, LogEntry, Outbox
from keima.pipeline.workspace.code import Sources
from keima.pipeline.workspace.runner import make_job
from keima.pipeline.workspace.scaffold import read_recipe
from keima.stages.table import find_stage


def test_a_second_process_on_a_shard_waits(workspace):
    recipe = read_recipe(workspace)
    work = make_job(workspace, recipe, find_stage(recipe, "value-games"), Sources(), None).work
    (first := FileLock(work / "shard-1-of-2.lock")).acquire()
    command = ("keima", "stage", "value-games", "--shard=1/2")
    with started(*command, cwd=workspace, stderr=subprocess.PIPE, text=True) as second:
        assert "waiting for another process" in second.stderr.readline()
        assert not list(work.glob("games-*"))
        first.release()
        assert second.wait(120) == 0
    assert [part.name for part in work.glob("games-*")] == ["games-0-30.parquet"]


@pytest.mark.parametrize("damage", [b"", b"\xff{", b"[1]", b'{"format": 1}', b"status"])
def test_a_damaged_entry_is_set_aside_and_blocks_nothing(tmp_path, damage):
    outbox, delivered = Outbox(tmp_path), []
    for key in "ab":
        outbox.post(LogEntry(to=Address(tag="t", key=key, name=key), status="RUNNING"))
    message = outbox.entries()[0] / "message.json"
    damage = message.read_bytes().replace(b"RUNNING", b"R") if damage == b"status" else damage
    message.write_bytes(damage)
    outbox.empty(lambda entry, _: delivered.append(entry.to.key))
    assert (delivered, outbox.entries(), outbox.strays()) == (["b"], [], [])
    assert [f.read_bytes() for f in tmp_path.glob("work/outbox.damaged/*/message.json")] == [damage]
