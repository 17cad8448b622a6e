from keima.games import find_game

PIECE_SMOKE = (
    "generations=2",
    "resources.devices=1",
    "zero.network={depth: 1, width: 16, history: 2}",
    "zero.search.simulations=4",
    "zero.self_play={games: 8, move_cap: 20, played_out_share: 0.5}",
    "zero.training={steps: 10, batch_size: 16}",
    "zero.gate.games=2",
    "zero_tournament={generations: 2, openings: 1, simulations: 2, anchors: [random, uniform]}",
)


def after(position, moves):
    """The moves are as UCI or USI write them."""
    for move in moves.split():
        position = position.after([position.parse(move)])
    return position


def few_pieces(kind, rng):
    return find_game(kind.name).few_pieces(rng)


def random_action(position, rng):
    return find_game(position.name).random_action(position, rng)


def record_of(position, black, white):
    return find_game(position.name).record(position, black, white)
