"""Reading a GUI's input line by line, in bounded memory."""

from collections.abc import Iterator
from typing import IO

LONGEST_LINE = 1 << 20


def read_lines(file: IO[bytes]) -> Iterator[bytes]:
    """Yield each line of `file`.

    A line longer than `LONGEST_LINE` bytes is cut to one byte more than that, so that the caller
    can tell that it was too long.
    """
    while line := file.readline(LONGEST_LINE + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(LONGEST_LINE)
        yield line
