"""A described player, started for chess or shogi."""

from keima.base.errors import KeimaError
from keima.engine.loading import load_piece_judge
from keima.engine.pieces.external import UciBot
from keima.engine.pieces.players import Mover, PieceEngine, Random
from keima.engine.spec import PlayerSpec
from keima.players.pieces import uniform_judge


def start_mover(spec: PlayerSpec, game: str, seed: int = 0, patience: float = 300) -> Mover:
    spec.check_game(game)
    if spec.command:
        return UciBot(spec.seeded_command(seed), game, spec.keys, patience)
    if spec.kind == "random":
        return Random(seed + spec.settings.seed)
    return start_engine(spec, game, seed)


def start_engine(spec: PlayerSpec, game: str, seed: int = 0) -> PieceEngine:
    spec.check_game(game)
    if spec.kind not in ("zero", "uniform"):
        raise KeimaError(f"{spec.name} is no search of Keima's. Name zero or uniform.")
    settings = spec.settings.model_copy(update={"seed": seed + spec.settings.seed})
    if spec.out is None:
        return PieceEngine(uniform_judge, settings)
    return PieceEngine(load_piece_judge(spec.out, settings.devices, settings.threads), settings)
