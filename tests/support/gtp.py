"""`keima gtp` at the other end of real pipes, which stay open."""

import queue
import subprocess
import threading
from contextlib import contextmanager

from keima.go.coordinates import COLUMNS
from support.commands import started

_PIPES = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)


class Gtp:
    def __init__(self, process):
        self.process, self._lines = process, queue.Queue()
        threading.Thread(
            target=lambda: [*map(self._lines.put, process.stdout)], daemon=True
        ).start()

    def send(self, text):
        self.process.stdin.write(text.encode())
        self.process.stdin.flush()

    def line(self):
        return self._lines.get(timeout=120).decode().removesuffix("\n")

    def answer(self):
        return "\n".join(iter(self.line, ""))

    def ask(self, command):
        self.send(command + "\n")
        return self.answer()

    def __call__(self, *commands):
        """The answer to the last command. All must succeed."""
        for command in commands:
            answer = self.ask(command)
            assert answer.startswith("= "), (command, answer)
        return answer[2:]

    def set_up_board_s(self, komi, *extra):
        """Black fills columns B, D and E, and White F and H: 45 points to 36."""
        columns = {"B": "BDE", "W": "FH"}
        plays = [f"play {c} {x}{y}" for y in range(1, 10) for c in "BW" for x in columns[c]]
        self("boardsize 9", f"komi {komi}", *plays, *extra)

    def stones(self):
        """Vertex to X or O, as `showboard` has them."""
        rows = self("showboard").splitlines()[2:-1]
        return {
            f"{COLUMNS[n]}{row[:2].strip()}": sign
            for row in rows
            for n, sign in enumerate(row[3 : 2 * len(rows) + 2 : 2])
            if sign != "."
        }

    def quit(self):
        """Return what it wrote to standard error."""
        self("quit")
        assert self.process.wait(30) == 0
        return self.process.stderr.read().decode()


@contextmanager
def gtp(*arguments, **options):
    with started("keima", "gtp", *arguments, **_PIPES, **options) as process:
        yield Gtp(process)
