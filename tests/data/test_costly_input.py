"""Small inputs that could cost hours or gigabytes. Each command runs under a cap on both."""

import os
import resource
import subprocess

import pytest
from support.games import tar_bytes

GAME = "(;SZ[9];B[cc];W[dd])"


def capped(*arguments, status, given=b""):
    """The caps are many times what is needed, and far below the cost of a quadratic pass."""

    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    command = ["keima", *map(str, arguments)]
    result = subprocess.run(command, input=given, capture_output=True, preexec_fn=cap)
    assert result.returncode == status, result.stderr.decode()[-2000:]
    return (result.stdout + result.stderr).decode()


def test_long_values_and_games_inside_values_are_read_in_one_pass(tmp_path):
    texts = {
        "komi": f"(;KM[{'1' * 1_000_000}x];B[aa])",
        "nested": "(;C" + "[(;GM[1][a]" * 50_000,
        "rank": f"(;SZ[9]BR[{'1' * 1_000_000}];B[aa])",
        "good": GAME.replace(";B", "BR[9d]WR[9d];B"),
    }
    for name, text in texts.items():
        (tmp_path / f"{name}.sgf").write_text(text)
    options = ("--out", tmp_path / "store", "--filter=least_rank=1d")
    assert "Kept 1 of 50,004 games" in capped("ingest", tmp_path, *options, status=0)
    assert max(map(len, (tmp_path / "store/rejected.csv").read_text().splitlines())) < 200


def test_a_huge_name_in_an_archive_is_refused(tmp_path):
    (tmp_path / "a.tar.gz").write_bytes(tar_bytes({"n" * 1_000_000 + ".sgf": GAME * 1000}))
    refusal = capped("ingest", tmp_path / "a.tar.gz", "--out", tmp_path / "store", status=2)
    assert "has a name of over 1,000 characters" in refusal


@pytest.mark.slow
def test_a_tiny_archive_of_countless_games_is_refused(tmp_path):
    members = {f"{'n' * 900}{number}.sgf": "(;)" * 99_000 for number in range(40)}
    (tmp_path / "a.tar.xz").write_bytes(tar_bytes(members, "xz"))
    refusal = capped("ingest", tmp_path / "a.tar.xz", "--out", tmp_path / "store", status=2)
    assert "holds more games than one for every 10" in refusal


@pytest.mark.slow
def test_a_game_by_gtp_has_a_limit():
    said = capped("gtp", "random", given=b"play b pass\nplay w pass\n" * 50_000, status=0)
    assert said.count("? illegal move: a game has 5,000 at most") == 95_000


def test_a_huge_file_is_not_read(tmp_path):
    (file := tmp_path / "huge.sgf").touch()
    os.truncate(file, 8 << 30)
    assert "over 32 MB" in capped("review", file, status=2)
    assert "over 32 MB" in capped("gtp", "random", given=f"loadsgf {file}\n".encode(), status=0)
    assert "over 1 MB" in capped("init", tmp_path / "new", "--recipe", file, status=2)


@pytest.mark.parametrize(
    ("command", "following", "answers"),
    [
        (("gtp", "random"), b"name", "?7 the line is longer than 1 MB\n\n= Keima\n\n"),
        (("uci",), b"isready", "info string A line is longer than 1 MB.\nreadyok\n"),
    ],
)
def test_a_huge_line_is_refused_and_the_next_is_answered(command, following, answers):
    given = b"7 play " + b"a " * (32 << 20) + b"\n" + following + b"\n"
    assert capped(*command, given=given, status=0).startswith(answers)
