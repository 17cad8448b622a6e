"""The commands of analysis engines."""

import shlex
import sys
from pathlib import Path

KEIMA = "keima analysis alphago,from=shipped,threads=1,symmetries=1"


def bad_engine(fault, answers=0):
    script = Path(__file__).with_name("bad_analysis_engine.py")
    return shlex.join([sys.executable, str(script), fault, str(answers)])


def katago(program):
    """KataGo from conda-forge, whose package holds the network b6c96."""
    network = next(Path(program).resolve().parents[1].rglob("g170-b6c96-*.bin.gz"))
    config = Path(__file__).parents[2] / "examples/katago_analysis.cfg"
    return shlex.join([program, "analysis", "-model", str(network), "-config", str(config)])
