import io
import tarfile

from support.backend import eventually

from keima.data.archives import Source, sgf_files
from keima.data.starter import starter_archive
from keima.models.registry import tags
from keima.pipeline.cluster.run_log import task_of

RECIPE = """
extends: finetune
ownership: {rollouts: 1}
policy_value: {steps: 30, batch_size: 32, warmup_steps: 1, evaluate_every: 30,
               validation_positions: 100, test_positions: 200}
search: {simulations: 1}
tournament: {openings: 1}
promote: {player: policy, first_opponent: random, margin: 200}
cluster:
"""
STAGES = ("ingest", "ownership", "policy_value", "tournament", "promote", "report")


def month(folder, number):
    """An archive of 300 of the starter games, which no other month has."""
    files = list(sgf_files(Source("starter", starter_archive())))[300 * number :][:300]
    with tarfile.open(file := folder / f"month-{number}.tar.gz", "w:gz") as archive:
        for index, (_, content) in enumerate(files):
            entry = tarfile.TarInfo(f"{number}-{index}.sgf")
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return file


def test_a_schedule_retrains_only_when_there_are_new_games(backend, tmp_path):
    def next_firing(with_work):
        """Wait for the next run that ends, and return it with its last line."""
        while True:
            run = eventually(lambda: [r for r in backend.runs() if r.id not in seen])[0]
            seen.add(run.id)
            line = backend.wait(run).splitlines()[-1]
            if not (with_work and "no new games" in line):  # it may have begun before the upload
                return run, line

    seen, model, inbox = set(), backend.name, f"{backend.name}-inbox"
    pods = "".join(f"  {stage}: {{cpus: 1, memory_gb: 1}}\n" for stage in STAGES)
    (tmp_path / "recipe.yaml").write_text(RECIPE + pods)
    backend.keima("upload", month(tmp_path, 0), f"--to={inbox}")
    options = (*backend.options(tmp_path / "recipe.yaml"), f"--set=promote.model={model}")
    options += (f"--data={inbox}", f"--experiment={backend.name}")
    backend.keima("schedule", *options, "--cron=0 3 1 1 *")
    backend.keima("schedule", *options, "--cron=* * * * *")
    assert backend.keima("status").stdout.count(f"retrain-{model} fires at") == 1

    _, line = next_firing(with_work=True)
    assert f"Promoted: version 1 of {model}" in line

    backend.keima("upload", month(tmp_path, 1), f"--to={inbox}")
    second, line = next_firing(with_work=True)
    assert f"version 2 of {model}" in line
    parent, _ = backend.tracked(second)
    assert parent.data.params["policy_value.start"] == f"models:/{model}/1"
    assert parent.data.tags[tags.ARCHIVES] == "added-games/1/month-1.tar.gz, month-0.tar.gz"

    idle, line = next_firing(with_work=False)
    assert line == f"{idle.name} found no new games for {model}."
    assert [task_of(pod) for pod in backend.task_pods(idle)] == ["plan", "close"]
    backend.keima("cancel", f"retrain-{model}")
    assert f"retrain-{model} fires at" not in backend.keima("status").stdout
