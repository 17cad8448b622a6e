"""Writers of chess games as PGN, and of shogi games as CSA."""

import textwrap

from keima.games.chess_shogi.chess import Chess
from keima.games.chess_shogi.position import Position
from keima.games.chess_shogi.shogi import NAMES, Shogi
from keima.go.record import Record

_CSA_PIECES = dict(
    zip(Shogi.pieces, "FU KY KE GI KI KA HI OU TO NY NK NG UM RY".split(), strict=True)  # noqa: SIM905
)
_TERMINATIONS = {"time": "time forfeit", "forfeit": "rules infraction", "move_cap": "adjudication"}


def ending_of(record: Record, last: Position) -> str:
    return record.stopped_by or last.ending() or "move_cap"


def write_pgn(record: Record, comment: str = "") -> str:
    result = {"W": "1-0", "B": "0-1", "0": "1/2-1/2", "": "*"}[record.result[:1]]
    tags = {"Event": "Keima", "Site": "?", "Date": "????.??.??", "Round": "?"}
    tags |= {"White": record.white, "Black": record.black, "Result": result}
    position, words = Chess(record.start), list[str]()
    for action in record.actions:
        if not (position.is_second and words):
            words.append(position.fen().split()[-1] + ("..." if position.is_second else "."))
        words.append(position.san(action))
        position.play(action)
    tags |= {"Termination": _TERMINATIONS.get(ending_of(record, position), "normal")}
    tags |= {"SetUp": "1", "FEN": record.start} if record.start else {}
    words += ["{" + _one_line(comment).replace("}", ")") + "}"] if comment else []
    escapes = str.maketrans({"\\": "\\\\", '"': '\\"'})
    lines = [f'[{tag} "{_one_line(text).translate(escapes)}"]' for tag, text in tags.items()]
    moves = textwrap.fill(" ".join([*words, result]), 79, break_on_hyphens=False)
    return "\n".join([*lines, "", moves, ""])


def write_csa(record: Record, comment: str = "") -> str:
    position = Shogi(record.start)
    lines = ["'CSA encoding=UTF-8", "V3.0"]
    lines += [f"N+{_csa_name(record.black)}", f"N-{_csa_name(record.white)}", *_csa_start(position)]
    for action in record.actions:
        origin, target, _ = position.encoding.decode(action, position.is_second)
        position.play(action)
        piece = _csa_piece(position.board()[target])
        source = "00" if origin == target else _csa_square(origin)
        lines.append(f"{piece[0]}{source}{_csa_square(target)}{piece[1:]}")
    lines += [f"%{_csa_ending(record, position)}"] if record.result else []
    lines += [f"'{_one_line(comment)}"] if comment else []
    return "\n".join([*lines, ""])


def _csa_start(position: Shogi) -> list[str]:
    cells = [_csa_piece(piece) if piece else " * " for piece in position.board()]
    rows = [f"P{row + 1}" + "".join(cells[row * 9 :][:9]) for row in range(9)]
    held = [_csa_piece(piece) for piece in position.hand()]
    return [*rows, *(f"P{each[0]}00{each[1:]}" for each in held), "+-"[position.is_second]]


def _csa_ending(record: Record, last: Shogi) -> str:
    ending, loser = ending_of(record, last), "-" if record.result.startswith("B") else "+"
    if record.result == "0":
        return {"repetition": "SENNICHITE", "impasse": "JISHOGI"}.get(ending, "HIKIWAKE")
    if ending in ("repetition", "forfeit"):
        return f"{loser}ILLEGAL_ACTION"
    if loser != "+-"[last.is_second]:
        return "KACHI"
    return "TIME_UP" if ending == "time" else "TORYO"


def _csa_piece(piece: str) -> str:
    return ("+" if piece.isupper() else "-") + _CSA_PIECES[piece.upper()]


def _csa_square(square: int) -> str:
    return f"{NAMES[square][0]}{square // 9 + 1}"


def _csa_name(name: str) -> str:
    """Return a player's name on one line and without commas, which start a new statement in CSA."""
    return _one_line(name).replace(",", ";")


def _one_line(text: str) -> str:
    return " ".join(text.split())
