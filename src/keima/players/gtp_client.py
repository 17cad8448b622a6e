"""An external engine that speaks GTP."""

from keima.players.process import EngineError, EngineProcess, find_program


class GtpClient(EngineProcess):
    def ask(self, command: str) -> str:
        self.send(command)
        if not (answer := self.read(b"\n\n")).startswith("="):
            raise EngineError(f"answered `{command}` with {answer[:80]!r}")
        return answer[1:].strip()


def gnugo_command(level: int, seed: int | str) -> list[str]:
    """Without a new seed it repeats its game, and by default it leaves dead stones standing."""
    program = find_program("gnugo", "GNU Go")
    rules = ["--chinese-rules", "--positional-superko", "--capture-all-dead", "--never-resign"]
    return [program, "--mode", "gtp", *rules, "--level", str(level), "--seed", str(seed)]
