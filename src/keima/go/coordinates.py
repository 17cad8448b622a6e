"""Actions as people write them: D4, Q16, pass."""

COLUMNS = "ABCDEFGHJKLMNOPQRST"


def to_vertex(action: int, size: int) -> str:
    if action == size * size:
        return "pass"
    row, column = divmod(action, size)
    return f"{COLUMNS[column]}{size - row}"


def from_vertex(vertex: str, size: int) -> int:
    """Raise ValueError for a vertex that is not on the board."""
    name = vertex.strip().upper()
    if name == "PASS":
        return size * size
    column, line = COLUMNS.find(name[:1]), name[1:]
    if not (0 <= column < size and line.isdecimal() and 1 <= int(line) <= size):
        raise ValueError(f"{vertex!r} is not a point of a {size}x{size} board")
    return (size - int(line)) * size + column
