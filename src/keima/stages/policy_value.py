"""policy-value: one network learns the policy, ownership, score and winner, on every board."""

from keima.base.progress import is_main_process
from keima.data.ownership import OwnershipDataset
from keima.data.store import GameStore, Split
from keima.networks.accuracy import move_scores, summarise_moves, summarise_outcomes
from keima.networks.settings import ZeroArchitecture
from keima.networks.trunks import start_as_identity
from keima.networks.zero import ZeroNetwork
from keima.stages.job import Job, Metrics
from keima.stages.policy_value_games import load_start
from keima.training.fit import fit
from keima.training.policy_value import PolicyValueModule

_ARCHIVES, _SELF_PLAY = "ownership", "policy-value-games"


def prepare(job: Job) -> dict[tuple[str, Split], list[OwnershipDataset]]:
    """By stage and split, a dataset for each board. That of `ingest` is the first."""
    main = job.store("ingest").size
    found: dict[tuple[str, Split], list[OwnershipDataset]] = {}
    for stage in (_ARCHIVES, _SELF_PLAY):
        folders = sorted(job.inputs[stage].glob("*x*")) if stage in job.inputs else []
        stores = sorted(map(GameStore, folders), key=lambda store: store.size != main)
        for split in ("train", "validation"):
            # A policy gains nothing from imitating its own moves.
            datasets = (
                OwnershipDataset(s, job.work / stage / s.folder.name, split, stage == _ARCHIVES)
                for s in stores
            )
            found[stage, split] = [each for each in datasets if len(each)]
    return found


def run(job: Job) -> Metrics | None:
    recipe, settings, data = job.recipe, job.recipe.policy_value, prepare(job)
    archives, self_play = data[_ARCHIVES, "train"], data[_SELF_PLAY, "train"]
    held_out = {"validation": data[_ARCHIVES, "validation"][0], "train": archives[0]}
    if data[_SELF_PLAY, "validation"]:
        held_out["self_play"] = data[_SELF_PLAY, "validation"][0]
    network = _first_network(job, archives[0].size)
    module = PolicyValueModule(
        network, archives, self_play, held_out, settings, recipe.resources, recipe.seed
    )
    curves = fit(module, job.work, job.log)
    if not is_main_process():
        return None

    network.annotate(**job.origin(_ARCHIVES))
    network.save(job.out)
    job.write_curves(curves)
    test, evaluator = job.positions("ingest", "test"), module.evaluator(network)
    tested = test.spread(settings.test_positions)
    scores = move_scores(evaluator, test.samples(tested, "testing"))
    labelled = GameStore(job.inputs[_ARCHIVES] / f"{test.size}x{test.size}")
    ends = OwnershipDataset(labelled, job.work / "test", "test")
    outcomes = summarise_outcomes(evaluator, ends.samples(ends.spread(settings.test_positions)))
    return {"test": {**summarise_moves(scores), **outcomes, "positions": len(tested)}}


def _first_network(job: Job, size: int) -> ZeroNetwork:
    if "start" in job.inputs:
        return load_start(job)
    settings = job.recipe.policy_value
    shape = ZeroArchitecture.for_any_board(settings.depth, settings.width)
    network = ZeroNetwork.new(shape, size, job.recipe.komi, job.recipe.seed)
    start_as_identity(network.trunk)
    return network
