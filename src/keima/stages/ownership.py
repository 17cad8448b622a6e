"""The ownership stage, which labels the archives' games with who owns each point at the end."""

from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

from keima.base.files import atomic_write, read_json, write_json
from keima.base.progress import progress
from keima.base.workers import map_in_order
from keima.data.ingest import ingest
from keima.data.store import GameStore, gather, read_part, write_part
from keima.go.scoring import counted_score
from keima.networks.rollout import RolloutPolicy
from keima.stages.job import Job, Metrics
from keima.training.selfplay.ownership import (
    black_score,
    consistent_with_result,
    final_ownership,
    labelled,
)


def run(job: Job) -> Metrics:
    """Label who owns each point at the end of each game, and store the games by board size.

    Each size gets a folder in the output, such as `19x19`.
    """
    main = job.store("ingest")
    others = sorted(set(job.recipe.ownership.other_sizes) - {main.size})
    stores = [main, *(_ingested(job, size) for size in others)]
    return {f"{store.size}x{store.size}": _label_store(job, store) for store in stores}


def _ingested(job: Job, size: int) -> GameStore:
    changes = {"size": size, "test_archives": (), "test_from": None}
    if not (folder := job.work / f"ingest-{size}").exists():
        with atomic_write(folder) as draft:
            draft.mkdir()
            settings = job.recipe.ingest.model_copy(update=changes)
            ingest([job.inputs["data"]], draft, settings, job.recipe.resources.core_count())
    return GameStore(folder / "games")


def _label_store(job: Job, store: GameStore) -> Metrics:
    """Label who owns each point at the end of each game in `store`, and return metrics.

    The labels use only the rollouts that agree with a game's recorded result. The metrics say how
    often the rollouts find that result unaided, so they use all the rollouts.
    """
    board, counts = f"{store.size}x{store.size}", Counter[str]()
    label = partial(_label_part, job.portable(), board)
    with progress(f"labelling {board}", len(store)) as advance:
        for found in map_in_order(label, store.parts, job.recipe.resources.core_count()):
            counts += found
            advance(found["games"])
    gather(job.out / board, [job.work / f"{board}-{part.name}" for part in store.parts], store.size)
    shares = {
        f"{kind}_{figure}": counts[f"{kind}_{figure}"] / counts[kind]
        for kind, figure in (
            ("scored", "same_winner"),
            ("scored", "within_2_points"),
            ("resigned", "same_winner"),
        )
        if counts[kind]
    }
    return {"games": counts["games"], "labelled": counts["labelled"], **shares}


def _label_part(job: Job, board: str, part: Path) -> Counter[str]:
    output = job.work / f"{board}-{part.name}"
    if (summary := output.with_suffix(".json")).exists():
        return Counter(read_json(summary))
    policy, games, counts = RolloutPolicy.load(job.inputs["rollout-policy"]), [], Counter[str]()
    for game in read_part(part):
        record = game.record
        # Passes are trained on too, since this network has a pass.
        game = replace(game, train_on=tuple(range(len(record.actions))))
        if record.black_outcome:
            owners = final_ownership(record, policy, job.recipe.ownership.rollouts)
            game = labelled(game, consistent_with_result(owners, record))
            score, recorded = black_score(owners, record), counted_score(record.result)
            kind = "resigned" if recorded is None else "scored"
            counts[kind] += 1
            counts[f"{kind}_same_winner"] += int(score * record.black_outcome > 0)
            counts["scored_within_2_points"] += int(bool(recorded and abs(score - recorded) <= 2))
        counts.update(games=1, labelled=int(game.black_ownership is not None))
        games.append(game)
    with atomic_write(output) as draft:
        write_part(draft, games)
    with atomic_write(summary) as draft:
        write_json(draft, counts)
    return counts
