"""A described player, started for chess or shogi."""

from keima.base.errors import KeimaError
from keima.engine.entrants import Entrant
from keima.engine.loading import load_piece_judge
from keima.engine.pieces.outside import OutsideMover
from keima.engine.pieces.players import Mover, PieceEngine, Random
from keima.players.pieces import uniform_judge


def start_mover(entrant: Entrant, game: str, seed: int = 0, patience: float = 300) -> Mover:
    entrant.check_game(game)
    if entrant.command:
        return OutsideMover(entrant.seeded_command(seed), game, entrant.keys, patience)
    if entrant.kind == "random":
        return Random(seed + entrant.settings.seed)
    return start_engine(entrant, game, seed)


def start_engine(entrant: Entrant, game: str, seed: int = 0) -> PieceEngine:
    entrant.check_game(game)
    if entrant.kind not in ("zero", "uniform"):
        raise KeimaError(f"{entrant.name} is no search of Keima's. Name zero or uniform.")
    settings = entrant.settings.model_copy(update={"seed": seed + entrant.settings.seed})
    if entrant.out is None:
        return PieceEngine(uniform_judge, settings)
    return PieceEngine(load_piece_judge(entrant.out, settings.devices, settings.threads), settings)
