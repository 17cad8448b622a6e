import bz2
import gzip
import lzma
import resource
import tracemalloc
import zipfile

import psutil
import pytest
from support.commands import call, refusal, run
from support.games import tar_bytes, zip_bytes

from keima import KeimaError
from keima.base.files import read_json
from keima.data.archives import Source, sgf_files
from keima.data.filters import filtered
from keima.data.settings import Filters
from keima.go.record import Record

ZIP_METHODS = pytest.mark.parametrize(
    "method", [zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA]
)


def files_of(folder, content):
    (folder / "a.zip").write_bytes(content)
    return dict(sgf_files(Source("a.zip", folder / "a.zip")))


def test_archives_inside_archives_are_read_and_litter_is_not(tmp_path):
    inner = zip_bytes({"c.tgz": tar_bytes({"../one.SGF": "1"})})
    content = zip_bytes({"b.zip": inner, "two.sgf": "2", "__MACOSX/._two.sgf": "x", "a.txt": "x"})
    assert files_of(tmp_path, content) == {
        "a.zip/b.zip/c.tgz/../one.SGF": b"1",
        "a.zip/two.sgf": b"2",
    }
    with pytest.raises(KeimaError, match="more than 3 deep"):
        files_of(tmp_path, zip_bytes({"outer.zip": content}))


def test_an_archive_that_unpacks_too_far_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("keima.data.archives._LEAST_ROOM", 1 << 20)
    with pytest.raises(KeimaError, match="over 200 times its size"):
        files_of(tmp_path, zip_bytes({"a.sgf": b" " * (4 << 20)}))


@ZIP_METHODS
@pytest.mark.parametrize("length", [0, 65_535, 65_536, 200_000])
def test_a_long_file_is_read_whole(tmp_path, length, method):
    content = zip_bytes({"a.sgf": "x" * length}, method)
    assert files_of(tmp_path, content) == {"a.zip/a.sgf": b"x" * length}


@ZIP_METHODS
def test_a_file_is_not_unpacked_beyond_the_size_that_it_claims(tmp_path, method):
    size = 24 << 20
    content = zip_bytes({"a.sgf": bytes(size)}, method)
    content = content.replace(size.to_bytes(4, "little"), (10).to_bytes(4, "little"))
    tracemalloc.start()
    try:
        with pytest.raises(KeimaError, match="broken archive"):
            files_of(tmp_path, content)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < size / 2


def test_an_lzma_dictionary_is_no_larger_than_its_file(tmp_path):
    text, usual = b"(;B[aa])" * 999, b"\x5d" + (8 << 20).to_bytes(4, "little")
    content = zip_bytes({"a.sgf": text}, zipfile.ZIP_LZMA)
    assert usual in content
    tracemalloc.start()
    try:
        files = files_of(tmp_path, content.replace(usual, b"\x5d\0\0\0\x80"))
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert (files, peak < 1 << 20) == ({"a.zip/a.sgf": text}, True)


def test_an_xz_file_that_asks_for_more_memory_than_there_is_gets_one_line(tmp_path):
    packed = lzma.compress(b"(;B[aa])", lzma.FORMAT_ALONE)
    (path := tmp_path / "a.sgf.xz").write_bytes(packed[:1] + b"\xff" * 4 + packed[5:])
    before = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**30, before[1]))
    try:
        with pytest.raises(KeimaError, match="needs too much memory"):
            list(sgf_files(Source(path.name, path)))
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def test_a_name_of_megabytes_is_refused(tmp_path):
    with pytest.raises(KeimaError, match="header of over 1 MB"):
        files_of(tmp_path, zip_bytes({"a.tgz": tar_bytes({"a" * (2 << 20): ""})}))


def test_a_member_with_no_name_is_litter(tmp_path):
    assert files_of(tmp_path, zip_bytes({"#": "1"}).replace(b"#", b"\0")) == {}


GAME = Record(19, 0.5, (0,) * 50, (60, 300), (), 2, "W+T", "", "", "5d?", "1p", "2015-03-07,08")


@pytest.mark.parametrize(
    ("key", "keeps", "drops"),
    [
        ("least_rank", "5d", "6d"),
        ("least_rank", "1k", "1p"),
        ("first_date", "2015-03-07", "2015-03-08"),
        ("last_date", "2015-03-07", "2015-03-06"),
        ("most_handicap", 2, 0),
        ("komi", (0, 0.5), (5.5, 7.5)),
        ("least_moves", 50, 51),
        ("results", ["time", "draw"], ["points", "resignation"]),
    ],
)
def test_a_filter_draws_its_line(key, keeps, drops):
    assert filtered(GAME, Filters(**{key: keeps})) is None
    assert filtered(GAME, Filters(**{key: drops})).reason.startswith("filtered by")


def test_ingest_takes_filters_and_counts_what_they_drop(tmp_path):
    (tmp_path / "a.sgf").write_text("(;BR[7d]WR[6d];B[aa])(;BR[7d]WR[2k];B[bb])(;;B[cc])")
    ingest = ("ingest", tmp_path / "a.sgf", "--out", tmp_path / "out", "--filter")
    assert "Did you mean ingest.filters.least_rank" in refusal(*ingest, "least_rnak=6d")
    run("keima", *ingest, "least_rank=6d")
    assert read_json(tmp_path / "out/metrics.json")["rejected"] == {"filtered by rank": 2}


def game(number):
    return f"(;SZ[9]BR[P9段]WR[P7段];B[a{'abcdefghi'[number]}];W[ee])"


def test_linked_folders_are_read_once_even_in_a_loop(tmp_path):
    for number, name in enumerate(("games/a.sgf", "elsewhere/b.sgf", "elsewhere/deep/c.sgf")):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(game(number))
    links = {"games/2023": "elsewhere", "games/again": "elsewhere", "elsewhere/loop": "games"}
    for name, target in links.items():
        (tmp_path / name).symlink_to(tmp_path / target)
    assert "Kept 3 of 3" in call("ingest", "games", "--out=store", cwd=tmp_path).stdout
    call("init", "workspace", "--games=games", cwd=tmp_path)
    data = tmp_path / "workspace/data"
    copied = {file.relative_to(data).as_posix() for file in data.rglob("*.sgf")}
    assert copied == {"a.sgf", "2023/b.sgf", "2023/deep/c.sgf"}


@pytest.mark.parametrize("library", [lzma, gzip, bz2])
def test_a_compressed_collection_is_read_and_other_files_are_counted(tmp_path, library):
    suffix = {lzma: "xz", gzip: "gz", bz2: "bz2"}[library]
    (folder := tmp_path / "games").mkdir()
    collection = "".join(map(game, range(3))).encode()
    (folder / f"all.sgf.{suffix}").write_bytes(library.compress(collection))
    (folder / "more.zip").write_bytes(zip_bytes({"plain.sgf": game(3), "d.pdf": ""}))
    for name in ("a.pdf", "b.PDF", "c.7z", "README", ".DS_Store"):
        (folder / name).touch()
    (folder / "gone.sgf").symlink_to("nowhere")
    said = call("ingest", folder, "--out", tmp_path / "store", "--filter=least_rank=6d").stdout
    assert "Kept 4 of 4" in said
    assert "by suffix: pdf (3), " in said
    skipped = read_json(tmp_path / "store/metrics.json")["skipped"]
    assert skipped == {"pdf": 3, "7z": 1, "none": 1, "sgf": 1}


def test_a_rank_that_cannot_be_read_is_reported_as_that():
    def reason(rank):
        record = Record(9, 7.5, (), black_rank=rank, white_rank="9d")
        return filtered(record, Filters(least_rank="6d")).reason

    assert reason("strong") == "unreadable rank"
    assert {reason(rank) for rank in ("", "?", "5d")} == {"filtered by rank"}
