"""The games that Keima plays, found by name. A game's module is imported when it is first used."""

from pkgutil import resolve_name
from typing import Any

from keima.base.errors import KeimaError
from keima.base.plugins import import_plugin
from keima.games.spec import GameSpec

GAMES = {
    "go": "keima.games.go:GO",
    "chess": "keima.games.chess_shogi.spec:CHESS",
    "shogi": "keima.games.chess_shogi.spec:SHOGI",
}


def find_game(name: str) -> GameSpec[Any]:
    """Return the definition of the game with this name, such as "go" or "chess".

    The name may come from a model's file or a game record, and so is not trusted. Only the games
    that are listed in `GAMES` are imported.
    """
    if name not in GAMES:
        raise KeimaError(f"There is no game {name!r}. The games are {', '.join(GAMES)}.")
    spec: GameSpec[Any] = resolve_name(GAMES[name])
    return spec


def import_game(name: str) -> GameSpec[Any]:
    """Return the definition of the game that the user has chosen in the setting `zero.game`.

    `name` is a built-in game's, such as "chess", or `module:name` for the user's own GameSpec. That
    is imported and added to `GAMES`, so that `find_game` finds it from then on.
    """
    if ":" not in name:
        return find_game(name)
    spec = import_plugin(name)
    if not isinstance(spec, GameSpec) or GAMES.setdefault(spec.name, name) != name:
        raise KeimaError(f"{name} must be a GameSpec, with a name that no other game has.")
    return spec
