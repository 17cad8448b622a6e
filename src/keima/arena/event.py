"""A match or tournament between any players, kept in a folder so that it can be resumed."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from keima.arena.matches import Fixture, schedule
from keima.arena.openings import Opening, make_openings
from keima.arena.referee import Conditions, Played, play_game
from keima.arena.standings import Standings, tabulate
from keima.base.errors import KeimaError
from keima.base.files import DRAFTS, exclusive, read_json, read_manifest, staged, write_json
from keima.base.progress import note, progress
from keima.base.workers import map_in_order
from keima.engine.entrants import Entrant
from keima.engine.outside import Outside
from keima.go.match_state import MatchState
from keima.go.record import Record
from keima.players.process import EngineError
from keima.records import file_of, text_of

FORMAT = 1
MANIFEST = "event.json"


@dataclass(frozen=True)
class Event:
    """Of Go."""

    entrants: Sequence[Entrant]
    """Their names differ. Ratings count from the last."""
    conditions: Conditions
    scorer: Entrant | None = None
    code: str = ""
    """A digest of the code that plays, which is stored with each game."""

    def identity(self) -> dict[str, Any]:
        unsaid = {"patience", "game"} if self.conditions.game == "go" else {"patience"}
        return {
            "format": FORMAT,
            "players": [entrant.identity() for entrant in self.entrants],
            "conditions": self.conditions.model_dump(exclude=unsaid),
            "scorer": self.scorer and self.scorer.identity(),
        }

    def hold(self, games: int, folder: Path, workers: int) -> tuple[Standings, list[Played]]:
        """`games` is for each pairing. Those that the folder has already are not played again."""
        fixtures = schedule([each.name for each in self.entrants], self._openings(games // 2))
        self._check_players()
        self._claim(folder)
        busy = f"Another command is playing in {folder}. Wait for it."
        with exclusive(folder / "lock", busy, seconds=0):
            self._play_missing(fixtures, folder, workers)
        played = [_load(_file(folder, fixture)) for fixture in fixtures]
        if older := sum(game.code != self.code for game in played):
            note(
                f"warning: {older} of these games were played by another version of Keima, and are "
                "kept. To play them again, name a new folder with --out.",
                style="yellow",
            )
        budgets = {entrant.name: self._budget(entrant) for entrant in self.entrants}
        standings = tabulate([game.record for game in played], budgets)
        standings.save(folder)
        return standings, played

    def _openings(self, count: int) -> list[Opening]:
        rules = self.conditions
        return make_openings(count, rules.opening_moves, rules.size, rules.seed)

    def _play_game(self, fixture: Fixture) -> Played:
        entrants = {entrant.name: entrant for entrant in self.entrants}
        return play_game(fixture, entrants, self.conditions, self.scorer)

    def _budget(self, entrant: Entrant) -> str:
        clock = self.conditions.clock
        return entrant.budget(bool(clock)) or (f"{clock:g} s a game" if clock else "")

    def _check_players(self) -> None:
        """An engine that cannot even start is a mistake in the command, and not a forfeit."""
        if self.scorer and not self.scorer.command:
            raise KeimaError("The scorer must be an outside engine. Name gnugo or gtp:COMMAND.")
        for entrant in filter(None, [*self.entrants, self.scorer]):
            with closing(entrant.start(patience=self.conditions.patience)) as player:
                player.check_size(self.conditions.size)
                if not isinstance(player, Outside):
                    continue
                try:
                    player.tell(MatchState(self.conditions.size, self.conditions.komi))
                    if not self.scorer and not player.knows("kgs-genmove_cleanup"):
                        note(f"{entrant.name} must capture all dead stones, or else give --scorer.")
                except EngineError as error:
                    raise KeimaError(f"{entrant.name} {error}. Check its command.") from None

    def _claim(self, folder: Path) -> None:
        if (folder / MANIFEST).exists():
            if read_manifest(folder / MANIFEST, "match", FORMAT) != self.identity():
                raise KeimaError(f"{folder} holds other players or conditions. Name a new folder.")
        elif folder.is_file() or any(not file.match(DRAFTS) for file in folder.glob("*")):
            raise KeimaError(f"{folder} already holds other files. Name a new folder.")
        else:
            with staged(folder / MANIFEST) as draft:
                write_json(draft, self.identity())

    def _play_missing(self, fixtures: Sequence[Fixture], folder: Path, workers: int) -> None:
        missing = [fixture for fixture in fixtures if not _file(folder, fixture).exists()]
        if done := len(fixtures) - len(missing):
            note(f"{done} of {len(fixtures)} games are already in {folder}.")
        with progress("playing", len(fixtures), done) as advance:
            for _ in map_in_order(partial(self._play, folder), missing, workers):
                advance(1)

    def _play(self, folder: Path, fixture: Fixture) -> None:
        game = replace(self._play_game(fixture), code=self.code)
        with staged(file_of(game.record, folder, f"{fixture.number:05}")) as draft:
            draft.write_text(text_of(game.record, "Chinese", game.reason), encoding="utf-8")
        with staged(_file(folder, fixture)) as draft:
            write_json(draft, asdict(game))


def with_distinct_names(entrants: Sequence[Entrant]) -> list[Entrant]:
    names: list[str] = []
    for entrant in entrants:
        name, number = entrant.name, 1
        while name in names:
            name = f"{entrant.name} #{(number := number + 1)}"
        names.append(name)
    return [replace(entrant, name=name) for entrant, name in zip(entrants, names, strict=True)]


def _file(folder: Path, fixture: Fixture) -> Path:
    return folder / "games" / f"{fixture.number:05}.json"


def _load(file: Path) -> Played:
    try:
        content = read_json(file)
        fields: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in content["record"].items()
        }
        return Played(Record(**fields), content["reason"], content.get("code", ""))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise KeimaError(f"{file} is damaged. Delete it to play that game again.") from None
