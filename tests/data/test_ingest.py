import datetime
import zipfile

import numpy as np
import pandas as pd
import pytest
from support.games import actions, starter_records, tar_bytes

from keima import KeimaError
from keima.data.ingest import ingest
from keima.data.positions import PositionDataset
from keima.data.settings import IngestSettings
from keima.data.store import GameStore
from keima.go import BLACK, WHITE
from keima.go.sgf import write_sgf


@pytest.fixture
def read(tmp_path_factory):
    def read(*paths, workers=1, **settings):
        out = tmp_path_factory.mktemp("out")
        return ingest(paths, out, IngestSettings(**settings), workers), GameStore(out / "games")

    return read


def files(first, last):
    return {f"{n:03}.sgf": write_sgf(starter_records()[n]) for n in range(first, last)}


def rejections(store):
    return pd.read_csv(store.folder.parent / "rejected.csv", index_col="file")["reason"].to_dict()


def test_every_kind_of_source_gives_the_same_games(read, tmp_path):
    (tmp_path / "a.tar.gz").write_bytes(tar_bytes(files(0, 3) | {"README": "no game"}))
    (tmp_path / "b.tar.bz2").write_bytes(tar_bytes(files(3, 6), "bz2"))
    with zipfile.ZipFile(tmp_path / "c.ZIP", "w") as archive:
        for name, text in (files(6, 9) | {"__MACOSX/._006.sgf": "metadata"}).items():
            archive.writestr(name, text)
    (tmp_path / "d").mkdir()
    for name, text in files(9, 12).items():
        (tmp_path / "d" / name).write_text(text)

    for paths in ([tmp_path], sorted(tmp_path.iterdir())):
        metrics, store = read(*paths)
        assert [game.record for game in store] == starter_records()[:12]
        assert metrics["rejected"] == {}
    assert read(tmp_path / "d" / "009.sgf")[0]["games_kept"] == 1


def test_handicap_stones_are_on_the_board_and_are_never_targets(read, tmp_path):
    (tmp_path / "g.sgf").write_text("(;SZ[19]HA[2]KM[0.5]RE[W+R]AB[pd][dp];W[dd];B[pp])")
    positions = PositionDataset(read(tmp_path)[1], tmp_path / "cache")
    sample = positions.take(np.arange(len(positions)))
    assert sample.moves.tolist() == actions("D16 Q4", 19)
    assert sample.outcomes.tolist() == [1, -1]
    assert [game.to_move for game in sample.games] == [WHITE, BLACK]
    assert np.flatnonzero(sample.games[0].stones() == BLACK).tolist() == actions("Q16 D4", 19)


def test_every_dropped_game_is_listed_with_its_reason(read, tmp_path):
    games = {
        "three.sgf": "(;B[aa])(;B[bb])(;B[cc])",
        "twin.sgf": "(;PB[someone else];B[bb])",
        "illegal.sgf": "(;B[dd];W[dd])",
        "cut.sgf": "(;B[dd];W[",
        "small.sgf": "(;SZ[13];B[dd])",
        "=empty.sgf": "(;AB[dd];W[])",
    }
    for name, text in games.items():
        (tmp_path / name).write_text(text)
    metrics, store = read(tmp_path)
    assert (metrics["games_read"], metrics["games_kept"], len(store)) == (8, 3, 3)
    assert rejections(store) == {
        "twin.sgf": "repeat",
        "illegal.sgf": "illegal move",
        "cut.sgf": "broken SGF",
        "small.sgf": "other board size",
        "./=empty.sgf": "no stone played",
    }
    assert [game.source for game in read(tmp_path, size=13)[1]] == ["small.sgf"]
    with pytest.raises(KeimaError, match="No usable 9x9 game"):
        read(tmp_path, size=9)


def test_the_test_split_by_archive(read, tmp_path):
    (tmp_path / "2018.tar.gz").write_bytes(tar_bytes(files(0, 50)))
    (tmp_path / "2019.tar.gz").write_bytes(tar_bytes(files(45, 60)))
    _, store = read(tmp_path, test_archives=["2019*"])
    assert [game.record for game in store if game.split == "test"] == starter_records()[50:60]
    with pytest.raises(KeimaError, match="No archive matches"):
        read(tmp_path, test_archives=["2020*"])


def test_the_test_split_by_date(read, tmp_path):
    dates = ["2018-12-31", "2018", "", "2019-01-01,02", "2019/3/4"]
    games = (f"(;DT[{date}];B[a{'abcde'[n]}])" for n, date in enumerate(dates))
    (tmp_path / "g.sgf").write_text("".join(games))
    _, store = read(tmp_path, test_from=datetime.date(2019, 1, 1))
    assert [game.record.date for game in store if game.split == "test"] == dates[3:]


def test_a_game_keeps_its_split_when_games_are_added(read, tmp_path):
    splits = []
    for count in (100, 300):
        (tmp_path / "a.tar.gz").write_bytes(tar_bytes(files(0, count)))
        splits.append([game.split for game in read(tmp_path, test_share=0.2)[1]])
    assert splits[0] == splits[1][:100]
    assert 40 < splits[1].count("test") < 80


@pytest.mark.parametrize("compression", ["gz", "bz2", ""])
def test_an_archive_that_is_cut_anywhere_is_refused(read, tmp_path, compression):
    whole, path = tar_bytes(files(0, 20), compression), tmp_path / f"a.tar.{compression}".strip(".")
    for length in range(0, len(whole.rstrip(b"\0")) - 1, 256):
        path.write_bytes(whole[:length])
        with pytest.raises(KeimaError, match="broken archive"):
            read(path)


def test_the_counts_of_a_kgs_month_on_any_number_of_cores(read, kgs_january):
    (metrics, store), (_, other) = read(kgs_january, workers=2), read(kgs_january)
    assert (metrics["games_read"], metrics["games_kept"]) == (2095, 2090)
    assert (metrics["positions"], metrics["rejected"]) == (404_131, {"no stone played": 5})
    pd.testing.assert_frame_equal(pd.read_parquet(store.folder), pd.read_parquet(other.folder))


@pytest.mark.slow
def test_the_counts_of_all_kgs_archives(read, public_data):
    metrics, _ = read(public_data / "kgs", workers=2)
    assert (metrics["games_read"], metrics["games_kept"]) == (77_062, 76_875)
    assert metrics["positions"] == 14_966_094
    assert metrics["rejected"] == {"no stone played": 129, "repeat": 58}
