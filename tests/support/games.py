"""Positions, games and stores to test on."""

import io
import tarfile
import zipfile
from functools import cache
from itertools import islice

import numpy as np

from keima.data.archives import Source, sgf_files
from keima.data.positions import PositionDataset
from keima.data.starter import starter_archive
from keima.data.store import GameStore, StoredGame, StoreWriter
from keima.go import BLACK, WHITE, Game, legal_moves, sensible_moves
from keima.go.coordinates import from_vertex
from keima.go.record import Record
from keima.go.sgf import read_sgf


def drawn(picture, first=BLACK, **rules):
    """X is Black and O is White."""
    marks = [mark for mark in picture if mark in "XO."]
    black, white = ([n for n, mark in enumerate(marks) if mark == c] for c in "XO")
    return Game(round(len(marks) ** 0.5), black=black, white=white, first=first, **rules)


def actions(vertices, size):
    return [from_vertex(vertex, size) for vertex in vertices.split()]


def split_board(komi, leader=BLACK, first=WHITE):
    """A finished 9x9 board on which the leader has 45 points and the other 36."""
    return drawn((".X.XXO.O." if leader == BLACK else ".O.OOX.X.") * 9, first, komi=komi)


def random_record(size, seed, moves=None):
    """It passes now and then, fills eyes now and then, and repeats positions if it can."""
    rng, game = np.random.default_rng(seed), Game(size, ko="simple")
    for _ in range(moves or 2 * size * size):
        choices = np.flatnonzero((legal_moves if rng.random() < 0.1 else sensible_moves)([game]))
        passes = rng.random() < 0.03 or not len(choices)
        game.play(game.pass_action if passes else rng.choice(choices))
    return Record.of(game, "random", "random")


def archive_records(path, most=None):
    files = islice(sgf_files(Source(path.name, path)), most)
    return [game for _, content in files for game in read_sgf(content) if isinstance(game, Record)]


@cache
def starter_records(most=300):
    return archive_records(starter_archive(), most)


def make_store(folder, records, split="train"):
    writer = StoreWriter(folder, records[0].size)
    for number, record in enumerate(records):
        writer.add(StoredGame(record, str(number), split))
    writer.close()
    return GameStore(folder)


def make_positions(folder, records):
    return PositionDataset(make_store(folder / "games", records), folder / "cache")


def tar_bytes(files, compression="gz"):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode=f"w:{compression}") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text.encode())
            archive.addfile(member, io.BytesIO(text.encode()))
    return content.getvalue()


def zip_bytes(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()
