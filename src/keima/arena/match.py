"""A match or tournament between any players, kept in a folder so that it can be resumed."""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from keima.arena.referee import Conditions, Played, play_game
from keima.arena.schedule import ScheduledGame, make_openings, neighbours, schedule
from keima.arena.standings import Standings, tabulate, write_game
from keima.base.errors import KeimaError
from keima.base.files import (
    DRAFTS,
    atomic_write,
    digest,
    exclusive,
    read_json,
    read_manifest,
    write_json,
)
from keima.base.progress import note, progress
from keima.base.settings import Resources
from keima.base.workers import map_in_order
from keima.go.record import Record
from keima.players.engine.external import CLEANUP, GtpBot
from keima.players.engine.process import EngineError
from keima.players.spec import PlayerSpec

FORMAT = 1
MANIFEST = "event.json"

Stops = Callable[[Sequence[Record]], bool]
"""A stopping rule: given a match's games so far, it returns whether they are enough."""


@dataclass(frozen=True)
class Match:
    specs: Sequence[PlayerSpec]
    """The players, whose names must differ. The last is the anchor, whose Elo is fixed at 0."""
    conditions: Conditions
    scorer: PlayerSpec | None = None
    code: str = ""
    """A hash of the source code that plays the games, to tell its versions apart."""

    def identity(self) -> dict[str, Any]:
        """Return everything that determines how the games are played, as JSON data.

        This covers the players, the conditions and the code. Stored games are reused only if they
        were played with equal data.
        """
        return {
            "format": FORMAT,
            "players": [spec.identity() for spec in self.specs],
            "conditions": self.conditions.model_dump(exclude={"patience"}),
            "scorer": self.scorer and self.scorer.identity(),
            "code": self.code,
        }

    def run(
        self, games: int, folder: Path, workers: int, stops: Stops | None = None
    ) -> tuple[Standings, list[Played]]:
        """Play `games` games between each pair of players, and return the standings and the games.

        `folder` stores the games, and must be a path that `claim` returned. Games that are already
        in it are not played again. `stops` may end the match early.
        """
        scheduled_games = self.schedule(games)
        busy = f"Another command is playing in {folder}. Wait for it."
        with exclusive(folder / "lock", busy, seconds=0):
            if done := sum(_file(folder, each).exists() for each in scheduled_games):
                note(f"{done} of {len(scheduled_games)} games are already in {folder}.")
            (played,) = play_matches({folder: self}, games, workers, stops)
        budgets = {spec.name: self._budget(spec) for spec in self.specs}
        standings = tabulate([game.record for game in played], budgets)
        standings.save(folder)
        return standings, played

    def most_workers(self) -> int:
        """Return the number of games that the cores can play at once.

        It is 1 if a player uses a distributed search, which needs its cluster to itself.
        """
        settings = [spec.settings for spec in self.specs]
        fit = Resources().core_count() // max(each.threads for each in settings)
        return 1 if any(each.cluster for each in settings) else max(fit, 1)

    def schedule(self, games: int) -> list[ScheduledGame]:
        """Return the games to play, with `games` of them between each pair of players.

        With a handicap, the player of a pair that comes first in `specs` takes White in all the
        pair's games.
        """
        rules, names = self.conditions, [each.name for each in self.specs]
        if rules.handicap:
            pairings = neighbours(names, None) * games
            return [ScheduledGame(n, black, white, ()) for n, (white, black) in enumerate(pairings)]
        openings = make_openings(
            games // 2, rules.opening_moves, rules.size, rules.seed, rules.game
        )
        return schedule(names, openings)

    def _budget(self, spec: PlayerSpec) -> str:
        clock = self.conditions.clock
        return spec.budget(bool(clock)) or (f"{clock:g} s a game" if clock else "")

    def check_players(self) -> None:
        """Start each player once, and raise `KeimaError` if one cannot play this match.

        An engine that cannot even start is a mistake in the command, and should not count as a
        forfeit.
        """
        if self.scorer and not self.scorer.command:
            raise KeimaError("The scorer must be an external engine. Name gnugo or gtp:COMMAND.")
        rules = self.conditions
        start = rules.view(rules.start(), True)
        for spec in filter(None, [*self.specs, self.scorer]):
            with closing(spec.bot(patience=rules.patience, game=rules.game)) as bot:
                bot.check_size(rules.size)
                try:
                    bot.prepare(start)
                    if isinstance(bot, GtpBot) and not (self.scorer or bot.knows(CLEANUP)):
                        note(f"{spec.name} must capture all dead stones, or else give --scorer.")
                except EngineError as error:
                    raise KeimaError(f"{spec.name} {error}. Check its command.") from None

    def claim(self, folder: Path) -> Path:
        """Return the folder in which to store this match's games, and mark it as this match's.

        The mark is a manifest file, which records the players and the conditions. The result is
        normally `folder`. If `folder` holds games between players of the same names, but with other
        code, weights or settings, those games are kept and the result is a subfolder. If it holds a
        different match or other files, KeimaError is raised.
        """
        if not (folder / MANIFEST).exists():
            if folder.is_file() or any(not file.match(DRAFTS) for file in folder.glob("*")):
                raise KeimaError(f"{folder} already holds other files. Name a new folder.")
            with atomic_write(folder / MANIFEST) as draft:
                write_json(draft, self.identity())
        elif (stored := read_manifest(folder / MANIFEST, "match", FORMAT)) != self.identity():
            if not self._has_same_names_and_conditions(stored):
                raise KeimaError(f"{folder} holds other players or conditions. Name a new folder.")
            own = folder / f"version-{digest(self.identity())}"
            note(f"{folder} keeps its games of other code, weights or settings. These go to {own}.")
            return self.claim(own)
        return folder

    def _has_same_names_and_conditions(self, stored: Mapping[str, Any]) -> bool:
        with suppress(LookupError, TypeError, ValueError):
            conditions = Conditions(**stored["conditions"], patience=self.conditions.patience)
            names = [player["name"] for player in stored["players"]]
            return (names, conditions) == ([spec.name for spec in self.specs], self.conditions)
        return False

    def play(self, folder: Path, scheduled: ScheduledGame) -> None:
        specs = {spec.name: spec for spec in self.specs}
        game = play_game(scheduled, specs, self.conditions, self.scorer)
        write_game(game.record, folder, f"{scheduled.number:05}", game.reason)
        with atomic_write(_file(folder, scheduled)) as draft:
            write_json(draft, asdict(game))


def play_matches(
    matches: Mapping[Path, Match], games: int, workers: int, stops: Stops | None = None
) -> list[list[Played]]:
    """Play the games that are not yet stored, and return a list of all the games of each match.

    `matches` maps the folder that stores a match's games to the match. `games` is the number of
    games between each pair of players.

    `stops` is a rule that may end a match early. Give it only with a single match. It sees the
    games in the order of the schedule, however many workers there are.
    """
    schedules = {folder: match.schedule(games) for folder, match in matches.items()}
    missing = [
        (matches[folder], folder, scheduled)
        for folder, scheduled_games in schedules.items()
        for scheduled in scheduled_games
        if not _file(folder, scheduled).exists()
    ]
    awaited = {_file(folder, scheduled) for _, folder, scheduled in missing}
    played: dict[Path, list[Played]] = {folder: [] for folder in matches}
    with closing(_playing(missing, sum(map(len, schedules.values())), workers)) as finished:
        for folder, own in played.items():
            for file in (_file(folder, scheduled) for scheduled in schedules[folder]):
                if file in awaited:
                    next(finished)
                own.append(_load(file))
                if stops and stops([game.record for game in own]):
                    break
        if not stops:
            next(finished, None)  # exhaust the generator, so that the workers exit normally
    return list(played.values())


def _playing(
    tasks: Sequence[tuple[Match, Path, ScheduledGame]], total: int, workers: int
) -> Generator[None, None, None]:
    """Play the games, and yield each time that one has been stored."""
    if tasks:
        with progress("playing", total, total - len(tasks)) as advance:
            for _ in map_in_order(_play, tasks, workers):
                advance(1)
                yield


def _play(task: tuple[Match, Path, ScheduledGame]) -> None:
    match, folder, scheduled = task
    match.play(folder, scheduled)


def with_distinct_names(specs: Sequence[PlayerSpec]) -> list[PlayerSpec]:
    names: list[str] = []
    for spec in specs:
        name, number = spec.name, 1
        while name in names:
            name = f"{spec.name} #{(number := number + 1)}"
        names.append(name)
    return [replace(spec, name=name) for spec, name in zip(specs, names, strict=True)]


def differences(specs: Sequence[PlayerSpec]) -> list[str]:
    """Return sentences that show how the players' search settings differ from one another.

    Each has the form "NAME has sims=100, threads=2". Only Keima's own searching players are
    compared.
    """
    searching = [each for each in specs if each.budget(False) and not (each.command or each.keys)]
    settings = [each.used_settings() for each in searching]
    lines = []
    for spec, own in zip(searching, settings, strict=True):
        keys = [key for key in own if any(other.get(key) != own[key] for other in settings)]
        if keys:
            lines.append(f"{spec.name} has {', '.join(f'{key}={own[key]}' for key in keys)}.")
    return lines


def _file(folder: Path, scheduled: ScheduledGame) -> Path:
    return folder / "games" / f"{scheduled.number:05}.json"


def _load(file: Path) -> Played:
    try:
        content = read_json(file)
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in content["record"].items()
        }
        return Played(Record(**fields), content["reason"])
    except (ValueError, LookupError, TypeError, AttributeError):
        raise KeimaError(f"{file} is damaged. Delete it to play that game again.") from None
