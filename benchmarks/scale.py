"""Time and memory of ingest and of training, on several times the given 19x19 games.

    python benchmarks/scale.py kgs --times 1 3 10

Ingest drops repeats, so each copy of a game is rotated or reflected. From the ninth copy on,
it also loses its last move.
"""

import argparse
import io
import os
import subprocess
import sys
import tarfile
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from keima.base.files import read_json
from keima.data.archives import find_sources, sgf_files
from keima.go.symmetry import SYMMETRIES, action_images

_SHORT = "{steps: 20, validation_positions: 1000, test_positions: 1000}"


def write_copy(games: list[bytes], number: int, file: Path) -> None:
    text = np.frombuffer(b"".join(games), np.uint8).copy()
    is_letter = (text >= ord("a")) & (text <= ord("s"))
    is_point = (text[:-3] == ord("[")) & is_letter[1:-2] & is_letter[2:-1] & (text[3:] == ord("]"))
    at = np.flatnonzero(is_point)
    column, row = (text[at + offset].astype(int) - ord("a") for offset in (1, 2))
    image = action_images(19)[number % SYMMETRIES][row * 19 + column]
    text[at + 1], text[at + 2] = image % 19 + ord("a"), image // 19 + ord("a")
    rotated = io.BytesIO(text.tobytes())
    with tarfile.open(file, "w:gz", compresslevel=1, format=tarfile.USTAR_FORMAT) as archive:
        for index, game in enumerate(games):
            content = rotated.read(len(game))
            for _ in range(number // SYMMETRIES):
                content = content.rpartition(b";")[0] + b")"
            member = tarfile.TarInfo(f"games/{index}.sgf")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def measure(*arguments: str | Path) -> str:
    """Both figures are for the command and its workers together."""
    before, most = sum(os.times()[2:4]), 0
    process = psutil.Popen([sys.executable, "-m", "keima", *arguments], stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            most = max(most, sum(each.memory_info().rss for each in family))
        time.sleep(0.1)
    if process.returncode:
        sys.exit(process.returncode)
    return f"{sum(os.times()[2:4]) - before:.0f} processor seconds, {most / 1e6:,.0f} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path)
    parser.add_argument("--times", type=int, nargs="+", default=[1, 3, 10])
    options = parser.parse_args()
    games = [text for source in find_sources([options.games]) for _, text in sgf_files(source)]
    with tempfile.TemporaryDirectory() as folder:
        root, copies = Path(folder, "workspace"), Path(folder, "copies")
        os.environ["KEIMA_HOME"] = folder
        copies.mkdir()
        for times in sorted(options.times):
            for number in range(len(list(copies.iterdir())), times):
                write_copy(games, number, copies / f"{number}.tar.gz")
            figures = measure("ingest", copies, "--out", Path(folder, "store"))
            positions = read_json(Path(folder, "store/metrics.json"))["positions"]
            print(f"ingest, {positions:,} positions: {figures}", flush=True)
        settings = [f"--set={stage}={_SHORT}" for stage in ("sl_policy", "rollout_policy")]
        measure("init", root, "--recipe", "cpu", "--games", copies, *settings)
        (root / "out").mkdir()
        Path(folder, "store").rename(root / "out/ingest")
        for stage in ("sl-policy", "rollout-policy"):
            print(f"{stage}: {measure('stage', stage, '--workspace', root)}", flush=True)


if __name__ == "__main__":
    main()
