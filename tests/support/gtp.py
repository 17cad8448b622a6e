"""A GTP engine at the other end of real pipes: `keima gtp`, or its server in a thread."""

import os
import queue
import subprocess
import threading
from contextlib import closing, contextmanager

from keima.frontends.protocols.gtp.commands import Commands
from keima.frontends.protocols.gtp.protocol import Connection, identity
from keima.go.coordinates import COLUMNS
from keima.players.parsing import parse_player
from support.commands import started


class Gtp:
    def __init__(self, commands, responses):
        self._commands, self._lines = commands, queue.Queue()
        threading.Thread(target=lambda: [*map(self._lines.put, responses)], daemon=True).start()

    def send(self, text):
        self._commands.write(text.encode())
        self._commands.flush()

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


class GtpProcess(Gtp):
    def __init__(self, process):
        super().__init__(process.stdin, process.stdout)
        self.process = process

    def quit(self):
        """Return what it wrote to standard error."""
        self("quit")
        assert self.process.wait(30) == 0
        return self.process.stderr.read().decode()


@contextmanager
def gtp(*arguments, **options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with started("keima", "gtp", *arguments, **pipes, **options) as process:
        yield GtpProcess(process)


@contextmanager
def gtp_thread(player):
    """The same server in this process, which saves importing torch and loading models again."""
    (source, commands), (responses, sink) = os.pipe(), os.pipe()
    with (
        os.fdopen(sink, "w", encoding="utf-8") as output,
        closing(
            Commands(
                parse_player(player),
                channel := Connection(output),
                "chinese",
                identity("Keima", "1"),
            )
        ) as own,
    ):
        channel.listen(source)
        server = threading.Thread(target=channel.serve, args=(own.table, own.idle), daemon=True)
        server.start()
        with os.fdopen(commands, "wb") as pipe:
            yield Gtp(pipe, os.fdopen(responses, "rb"))
        server.join(60)
        assert not server.is_alive(), "the server must stop at the end of its input"
    os.close(source)
