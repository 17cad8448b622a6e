"""The promote stage, which plays the run's model against the champion, and may move the alias.

Unlike the other stages, it reads and changes something outside its folders: the model registry.
"""

from dataclasses import replace
from functools import partial

from keima.arena.ratings import cross_table, win_rate
from keima.arena.schedule import make_openings, schedule_pairings
from keima.arena.sprt import Sprt
from keima.arena.standings import write_game
from keima.base.files import digest
from keima.data.store import read_part
from keima.go.record import Record
from keima.models.registry.champions import champion, set_champion, was_rolled_back
from keima.models.registry.versions import ensure_version
from keima.models.resolve import resolve
from keima.networks.hardware import game_workers
from keima.networks.model_files import describe
from keima.players.parsing import parse_player
from keima.players.spec import PlayerSpec
from keima.stages.blocks import play_blocks
from keima.stages.job import Job, Metrics
from keima.stages.rating import play_scheduled
from keima.stages.verdict import Verdict

_CHALLENGER, _OPPONENT = "challenger", "opponent"


def run(job: Job) -> Metrics:
    name, folder = str(job.recipe.promote.model), next(iter(job.inputs.values()))
    version, holder = int(ensure_version(name, folder).version), champion(name)
    if version == holder:
        return _conclude(
            job, version, True, f"Version {version} is already the champion of {name}."
        )
    if was_rolled_back(name, version):
        return _conclude(
            job, version, False, f"Refused: version {version} of {name} was rolled back."
        )

    size = describe(folder).size
    opponent, who = _opponent(job, name, holder, size)
    specs = {_CHALLENGER: _player(job, job.recipe.promote.player, size, str(folder))}
    test = Sprt(_CHALLENGER, job.recipe.promote.margin)
    records = _play_until_decided(job, specs | {_OPPONENT: opponent}, size, test)
    for number, record in enumerate(records):
        write_game(record, job.out, f"{number:05}-{record.black}-{record.white}")

    rate = win_rate(cross_table(records, [_CHALLENGER, _OPPONENT])[0, 1], len(records))
    evidence = (
        f"scored {rate.value:.0%} ({rate.low:.0%} to {rate.high:.0%}) "
        f"in {len(records)} games against {who}"
    )
    ratio = test.log_likelihood_ratio(records)
    if is_stronger := test.is_decided(records) and ratio > 0:
        set_champion(name, version, f"It {evidence}.", replacing=holder)
    elif not test.is_decided(records):
        evidence += ", which is too close to tell"
    message = f"{'Promoted' if is_stronger else 'Refused'}: version {version} of {name} {evidence}."
    metrics = {"games": len(records), "log_likelihood_ratio": ratio, **rate.figures("win_rate")}
    return _conclude(job, version, is_stronger, message) | metrics


def _conclude(job: Job, version: int, is_champion: bool, message: str) -> Metrics:
    Verdict(
        model=str(job.recipe.promote.model),
        version=version,
        is_champion=is_champion,
        message=message,
        data=job.provenance.data,
    ).save(job.out)
    return {"is_champion": int(is_champion)}


def _opponent(job: Job, name: str, holder: int | None, size: int) -> tuple[PlayerSpec, str]:
    """Return the player that the challenger must beat, and the words that name it."""
    settings = job.recipe.promote
    if holder:
        return _player(job, settings.player, size, f"models:/{name}/{holder}"), f"version {holder}"
    if settings.first_opponent or "start" not in job.inputs:
        text = settings.first_opponent or "random"
        return _player(job, text, size), text
    return _player(job, settings.player, size, str(job.inputs["start"])), "its starting model"


def _player(job: Job, text: str, size: int, model: str | None = None) -> PlayerSpec:
    spec = parse_player(text, size=size, models=resolve(model) if model else None)
    own = {"devices": job.recipe.resources.device, "precision": job.recipe.resources.precision}
    return replace(spec, settings=spec.settings.model_copy(update=own))


def _play_until_decided(
    job: Job, specs: dict[str, PlayerSpec], size: int, test: Sprt
) -> list[Record]:
    """Play until the test is decided or the openings are used up, and return the games that count.

    Each round gives every worker one block. The games after the deciding one are dropped, so the
    result does not depend on the number of workers.
    """
    settings, game = job.recipe.promote, job.recipe.zero.spec.name
    # Other openings than the tournament's, in which a model may have been lucky.
    openings = make_openings(
        settings.openings, settings.opening_moves, size, job.recipe.seed + 1, game
    )
    schedule = schedule_pairings([(_CHALLENGER, _OPPONENT)], openings)
    work = job.work / f"against-{digest(specs[_OPPONENT].identity())}"
    work.mkdir(exist_ok=True)
    play = partial(play_scheduled, job.portable(), specs, size, schedule)

    records: list[Record] = []
    while len(records) < len(schedule):
        wanted = len(records) + settings.games_per_block * game_workers(job.recipe.resources)
        parts = play_blocks(
            replace(job, work=work), min(wanted, len(schedule)), settings.games_per_block, play
        )
        played = [stored.record for part in parts for stored in read_part(part)]
        for record in played[len(records) :]:
            records.append(record)
            if test.is_decided(records):
                return records
    return records
