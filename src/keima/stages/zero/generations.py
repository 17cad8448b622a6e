"""The self-play stages, such as `zero-1-10`, each of which runs a range of generations.

A generation consists of self-play, training and the gate, which is a match that decides whether the
new network replaces the best one. A generation is finished once its summary file exists.

Under torchrun, every process runs all of this code. The processes divide the games among them,
exchange the games through the work folder, and train together.
"""

import shutil
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from keima.arena.ratings import cross_table
from keima.arena.schedule import ScheduledGame, make_openings, play_schedule, schedule
from keima.base.errors import KeimaError
from keima.base.files import digest, link_or_copy, path_digest, read_json, remove, write_json
from keima.base.progress import Counter, counting, fleeting_bars, is_main_process, note
from keima.base.seeds import stream
from keima.data.cache import discard
from keima.data.replay_buffer import ReplayBuffer
from keima.data.store import GameStore, StoredGame, gather, read_part
from keima.networks.model_files import WEIGHTS, describe
from keima.networks.search_file import write_search
from keima.networks.zero import ZeroNetwork
from keima.players.searching import SearchPlayer
from keima.search.interface import Evaluators
from keima.stages.blocks import Play, awaited, by_first_rank, play_on_all_ranks
from keima.stages.config.zero import GateSettings
from keima.stages.job import GENERATION, Job, Metrics
from keima.stages.zero.loop_state import GAMES, LoopState
from keima.stages.zero.networks import load_evaluator, load_start, new_network
from keima.training.checkpoints import CHECKPOINT
from keima.training.fit import fit
from keima.training.selfplay.resignation import safe_threshold, self_play_statistics
from keima.training.selfplay.settings import SelfPlaySettings
from keima.training.selfplay.zero import SelfPlay
from keima.training.zero import ZeroModule

_MODEL, _SUMMARY, _CACHE = "model", "summary.json", "cache"
# If a generation has fewer played-out games, earlier ones also set the resignation threshold.
_LEAST_LOWS = 100


def prepare(job: Job) -> None:
    first = job.generations[0]
    if first > 1 and not (_folder(job, first) / _SUMMARY).exists():
        loop = _inherit(job)
        _replay_buffer(job, loop.stores, first, ZeroNetwork.load(loop.best)).close()


def run(job: Job) -> Metrics | None:
    loop = _inherit(job)
    done = {n for n in job.generations if (_folder(job, n) / _SUMMARY).exists()}
    counter = Counter("generations", len(job.generations), len(done))
    with fleeting_bars(), counting(counter) as advance:
        for number in job.generations:
            loop = _Generation(job, number, loop).run()
            advance(number not in done)
    if not is_main_process():
        return None

    discard(job.work / _CACHE)
    first = job.generations[0]
    loop.save(job.out, first if first > 1 else 0, job.recipe.zero.window)
    job.write_curves(loop.history)
    write_search(job.out, job.recipe.zero.search.model_dump(mode="json"))
    return {"generation": loop.generation, "best_generation": loop.best_generation}


def _inherit(job: Job) -> LoopState:
    recipe, before = job.recipe, next(iter(job.inputs.values()), None)
    if before and job.generations[0] > 1:
        return LoopState.load(before)
    model = _folder(job, 0) / _MODEL
    network = load_start(recipe, before) if before else new_network(recipe)
    network.annotate(start=job.digests.get("start"))
    by_first_rank(model, network.save)
    return LoopState(best=model, models={0: model})


def _folder(job: Job, generation: int) -> Path:
    return job.work / f"{GENERATION}{generation:04}"


def _replay_buffer(
    job: Job, stores: Mapping[int, Path], generation: int, network: ZeroNetwork
) -> ReplayBuffer:
    """Return the recent games that a generation trains on, and delete the caches of older games."""
    zero, cache = job.recipe.zero, job.work / _CACHE
    for number in stores:
        if number <= generation - zero.window and is_main_process():
            discard(cache / str(number))
    recent = {str(n): GameStore(s) for n, s in stores.items() if n > generation - zero.window}
    return ReplayBuffer(recent, cache, network.description.learns_ownership, network.encoder)


class _Generation:
    def __init__(self, job: Job, number: int, parent: LoopState) -> None:
        self._job, self._number, self._parent = job, number, parent
        self._recipe, self._settings = job.recipe, job.recipe.zero
        self._folder = _folder(job, number)
        self._stores = parent.stores | {number: self._folder / GAMES}
        self._model = self._folder / _MODEL
        self._seed = int(stream(job.recipe.seed, "generation", number).integers(2**63))
        self._threshold = safe_threshold(parent.winners_lows, self._settings.self_play)
        models = (parent.best / WEIGHTS, parent.models[number - 1] / WEIGHTS)
        self._origin = digest([job.method, number, *map(path_digest, models)])

    def run(self) -> LoopState:
        self._take_from_another_block()
        if not (self._folder / _SUMMARY).exists():
            self._play()
            figures = self._train() | self._gate()
            by_first_rank(self._folder / _SUMMARY, partial(self._summarise, figures))
        summary, parent = read_json(self._folder / _SUMMARY), self._parent
        lows = summary["winners_lows"]
        return LoopState(
            best=self._model if summary["figures"]["best"] == self._number else parent.best,
            models=parent.models | {self._number: self._model},
            stores=self._stores,
            checkpoint=self._folder / CHECKPOINT,
            history=[*parent.history, {"step": self._number, **summary["figures"]}],
            winners_lows=(parent.winners_lows + lows)[-max(len(lows), _LEAST_LOWS) :],
        )

    def _take_from_another_block(self) -> None:
        """Copy this generation from another self-play stage's work folder, if it is done there.

        After a change of `generations_per_stage`, a finished generation may belong to a different
        stage than the one that ran it.
        """
        if not self._job.method or (self._folder / _SUMMARY).exists():
            return
        for summary in sorted(self._job.work.parent.glob(f"zero-*/{self._folder.name}/{_SUMMARY}")):
            if read_json(summary).get("origin") == self._origin:
                if is_main_process() and not (self._folder / _SUMMARY).exists():
                    remove(self._folder)
                copy = partial(shutil.copytree, summary.parent, copy_function=link_or_copy)
                by_first_rank(self._folder, copy)
                awaited(self._folder / _SUMMARY)
                return

    def _play(self) -> None:
        settings, seed = self._settings, self._recipe.seed
        owners = describe(self._parent.best).learns_ownership
        games = SelfPlay(
            settings.search, settings.self_play, seed, self._number, self._threshold, owners
        )
        play = partial(_self_play, self._job.portable(), games, self._parent.best)
        parts = self._blocks("self-play", settings.self_play, play)
        store = partial(gather, parts=parts, size=settings.board, game=settings.spec.name)
        by_first_rank(self._stores[self._number], store)

    def _train(self) -> dict[str, float]:
        """Train the previous generation's network further, and return the final training metrics.

        That network is used even if it failed to replace the best one.
        """
        settings, number = self._settings, self._number
        network = ZeroNetwork.load(self._parent.models[number - 1])
        buffer = _replay_buffer(self._job, self._stores, number, network)
        if not len(buffer):
            raise KeimaError(
                "No move had a full search. Raise zero.self_play.games or full_search_share."
            )
        training = settings.training.model_copy(update={"steps": number * settings.training.steps})
        module = ZeroModule(
            network, buffer, settings.symmetries, training, self._recipe.resources, self._seed
        )
        with closing(buffer):
            curves = fit(module, self._folder, start=self._parent.checkpoint)
        by_first_rank(self._model, network.save)
        return {name: figure for name, figure in curves[-1].items() if name != "step"}

    def _gate(self) -> dict[str, float]:
        gate = self._settings.gate
        if not gate.games:
            return {"best": self._number}
        models = {"new": self._model, "best": self._parent.best}
        size, game = self._settings.board, self._settings.spec.name
        openings = make_openings(gate.games // 2, gate.opening_moves, size, self._seed, game)
        scheduled_games = schedule(list(models), openings)
        play = partial(_gate_games, self._job.portable(), models, scheduled_games, self._seed)
        parts = self._blocks("gate", gate, play)
        records = [game.record for part in parts for game in read_part(part)]
        rate = float(cross_table(records, list(models))[0, 1]) / len(records)
        best = self._number if rate > gate.win_rate else self._parent.best_generation
        return {"gate_win_rate": rate, "best": best}

    def _blocks(
        self, name: str, settings: SelfPlaySettings | GateSettings, play: Play
    ) -> list[Path]:
        job = replace(self._job, work=self._folder / name)
        return play_on_all_ranks(job, settings.games, settings.games_per_block, play)

    def _summarise(self, others: dict[str, float], file: Path) -> None:
        store = GameStore(self._stores[self._number])
        figures, lows = self_play_statistics(store, self._settings.self_play, self._threshold)
        figures |= {"played_by": self._parent.best_generation} | others
        self._job.log(self._number, figures)
        line = "Black scores {black_win_share:.0%}, {game_length:.0f} moves, loss {loss:.2f}"
        if "draws" in figures:
            line += ", {draws:.0%} drawn"
        if "gate_win_rate" in figures:
            line += ", gate {gate_win_rate:.0%}"
        note(f"  generation {self._number}: {line.format(**figures)}")
        write_json(file, {"figures": figures, "winners_lows": lows, "origin": self._origin})


def _self_play(job: Job, games: SelfPlay, model: Path, numbers: range) -> list[StoredGame]:
    zero = job.recipe.zero
    start = partial(zero.spec.training_state, zero.board, job.recipe.komi, zero.self_play)
    return games.play(numbers, zero.spec, start, load_evaluator(job.recipe, model))


def _gate_games(
    job: Job,
    models: dict[str, Path],
    scheduled_games: Sequence[ScheduledGame],
    seed: int,
    numbers: range,
) -> list[StoredGame]:
    zero, game = job.recipe.zero, job.recipe.zero.spec
    players = {
        name: SearchPlayer(game, Evaluators.of(load_evaluator(job.recipe, model)), zero.search)
        for name, model in models.items()
    }
    start = game.training_state(zero.board, job.recipe.komi)
    records = play_schedule([scheduled_games[n] for n in numbers], players, start, seed, game.name)
    return [StoredGame(record, "gate", "test") for record in records]
