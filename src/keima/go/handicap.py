"""The placement of handicap stones."""


def most_fixed_stones(size: int) -> int:
    if size < 7:
        return 0
    return 9 if size % 2 and size > 7 else 4


def fixed_handicap(size: int, count: int) -> list[int]:
    """Return the star points for `count` handicap stones, in the Go Text Protocol's order.

    Raise ValueError if the board has no fixed handicap of `count` stones.
    """
    if not 2 <= count <= most_fixed_stones(size):
        raise ValueError(f"a fixed handicap of {count} does not fit a board of {size}")
    near = 3 if size >= 12 else 2
    far, middle = size - 1 - near, size // 2
    corners = [(far, near), (near, far), (near, near), (far, far)]
    sides = [(middle, near), (middle, far), (far, middle), (near, middle)]
    points = (corners + sides)[:count]
    if count > 4 and count % 2:
        points = [*points[: count - 1], (middle, middle)]
    return [row * size + column for row, column in points]


def free_handicap(size: int, count: int) -> list[int]:
    """Choose the points for `count` handicap stones, under rules that let Black place them freely.

    The star points come first, and then the points furthest from any stone and from the edge.
    Stones go on the third line or higher for as long as they can do so without touching.
    """
    fixed = min(count, most_fixed_stones(size))
    stones = fixed_handicap(size, fixed) if fixed >= 2 else []

    def room(point: int) -> tuple[bool, float]:
        row, column = divmod(point, size)
        edge = min(row, column, size - 1 - row, size - 1 - column) + 1
        gaps = (abs(complex(row - stone // size, column - stone % size)) for stone in stones)
        space = min([edge * 1.3, *gaps])
        return edge >= 3 and space > 1, space

    while len(stones) < count:
        stones.append(max(range(size * size), key=room))
    return stones
