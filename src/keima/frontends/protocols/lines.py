"""Reading a GUI's input line by line, in bounded memory."""

from collections.abc import Iterator
from typing import IO

LONGEST_LINE = 1 << 20


def read_lines(file: IO[bytes]) -> Iterator[bytes]:
    """Yield each line. One that is too long is cut to `LONGEST_LINE` + 1 bytes."""
    while line := file.readline(LONGEST_LINE + 1):
        rest = line
        while rest and not rest.endswith(b"\n"):
            rest = file.readline(LONGEST_LINE)
        yield line
