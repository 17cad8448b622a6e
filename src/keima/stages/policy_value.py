"""The policy-value stage, which trains one network for all board sizes.

The network learns the policy, the ownership, the score and the winner.
"""

from keima.data.labels import LabelDataset
from keima.data.ownership import OwnershipDataset
from keima.data.positions import PositionDataset
from keima.data.store import GameStore, Split
from keima.networks.accuracy import outcome_scores, summarise_outcomes
from keima.networks.search_file import read_search, write_search
from keima.networks.settings import ZeroArchitecture
from keima.networks.trunks import start_as_identity
from keima.networks.zero import ZeroNetwork
from keima.stages.job import Job, Metrics
from keima.stages.policy_value_games import load_for_any_board
from keima.stages.trainer import move_accuracy, train_and_save
from keima.training.policy_value import PolicyValueModule

_ARCHIVES, _SELF_PLAY, _LABELS = "ownership", "policy-value-games", "labels"


def prepare(job: Job) -> dict[tuple[str, Split], list[PositionDataset]]:
    """Build and return the training and validation datasets.

    A key is the name of the stage that made the data, and a split, such as ("ownership", "train").
    Its value has a dataset for each board size, with the size `ingest.size` first.
    """
    main = job.store("ingest").size
    found: dict[tuple[str, Split], list[PositionDataset]] = {}
    for stage in (_ARCHIVES, _SELF_PLAY, _LABELS):
        folders = sorted(job.inputs[stage].glob("*x*")) if stage in job.inputs else []
        stores = sorted(map(GameStore, folders), key=lambda store: store.size != main)
        for split in ("train", "validation"):
            datasets = (_dataset(job, stage, store, split) for store in stores)
            found[stage, split] = [each for each in datasets if len(each)]
    return found


def _dataset(job: Job, stage: str, store: GameStore, split: Split) -> PositionDataset:
    cache = job.work / stage / store.folder.name
    if stage == _LABELS:
        return LabelDataset(store, cache, split)
    # A policy gains nothing from imitating its own moves.
    return OwnershipDataset(store, cache, split, move_weight=stage == _ARCHIVES)


def run(job: Job) -> Metrics | None:
    recipe, settings, data = job.recipe, job.recipe.policy_value, prepare(job)
    source = _LABELS if _LABELS in job.inputs else _ARCHIVES
    archives, self_play = data[source, "train"], data[_SELF_PLAY, "train"]
    held_out = {"validation": data[source, "validation"][0], "train": archives[0]}
    if data[_SELF_PLAY, "validation"]:
        held_out["self_play"] = data[_SELF_PLAY, "validation"][0]
    network = _first_network(job, archives[0].size)
    keeps = source == _ARCHIVES and settings.keeps_judgement and network.description.is_distilled
    if source == _LABELS:
        network.annotate(is_distilled=True)
    module = PolicyValueModule(
        network, archives, self_play, held_out, settings, recipe.resources, recipe.seed, keeps
    )
    if not (curves := train_and_save(job, module, size=archives[0].size, **job.origin(source))):
        return None

    write_search(job.out, read_search(job.inputs.get("start", job.out)))
    test, evaluator = job.positions("ingest", "test"), module.evaluator(network)
    metrics = move_accuracy(evaluator, test, settings.test_positions)
    if source == _LABELS:
        names = ("agreement", "score_error")
        return {"test": metrics, "teacher": {n: curves[-1][f"validation_{n}"] for n in names}}
    labelled = GameStore(job.inputs[_ARCHIVES] / f"{test.size}x{test.size}")
    ends = OwnershipDataset(labelled, job.work / "test", "test")
    samples = ends.samples(ends.spread(settings.test_positions))
    outcomes = summarise_outcomes(outcome_scores(evaluator, samples))
    return {"test": metrics | outcomes}


def _first_network(job: Job, size: int) -> ZeroNetwork:
    if "start" in job.inputs:
        return load_for_any_board(job.inputs["start"], "policy_value.start")
    settings = job.recipe.policy_value
    shape = ZeroArchitecture.for_any_board(settings.depth, settings.width)
    network = ZeroNetwork.new(shape, size, job.recipe.komi, job.recipe.seed)
    start_as_identity(network.trunk)
    return network
