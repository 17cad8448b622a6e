"""The account filters, added games, and the report that ingestion writes."""

from dataclasses import replace

import pandas as pd
import pytest
from support.commands import call
from support.games import starter_records, tar_bytes

from keima import KeimaError
from keima.base.files import path_digest, read_json
from keima.data import report
from keima.data.identity import symmetric_identity
from keima.data.ingest import ingest
from keima.data.settings import IngestSettings
from keima.data.store import GameStore
from keima.go.record import Record
from keima.go.sgf import write_sgf
from keima.go.symmetry import action_images
from keima.stages.report.templates import TEMPLATES


def games(first, last, **changes):
    return [replace(record, **changes) for record in starter_records()[first:last]]


def turned(record, symmetry):
    images = action_images(record.size)[symmetry].tolist()
    names = ("actions", "black_setup", "white_setup")
    return replace(record, **{n: tuple(images[a] for a in getattr(record, n)) for n in names})


@pytest.fixture
def read(tmp_path_factory):
    """Ingest some archives, given as lists of records by name. Return the output and metrics."""

    def read(archives, workers=1, **settings):
        data, out = tmp_path_factory.mktemp("data"), tmp_path_factory.mktemp("out")
        for name, records in archives.items():
            (file := data / f"{name}.tgz").parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(tar_bytes({f"{n}.sgf": write_sgf(r) for n, r in enumerate(records)}))
        return out, ingest([data], out, IngestSettings(**settings), workers)

    return read


def kept(out, split=None):
    return [game.record for game in GameStore(out / "games").games(split)]


def shares(out, name, *groups):
    rows = report.read_report(out)["tables"][name]["rows"]
    return [(row["category"], *(row[group] for group in groups)) for row in rows]


def page(out):
    template = '{% extends "report/templates.html" %}{% block body %}{{ data_report(data) }}'
    return TEMPLATES.from_string(template + "{% endblock %}").render(
        name="", data=report.read_report(out)
    )


def test_accounts_are_excluded_by_name_or_pattern_with_either_colour(read, capsys):
    pairs = [("bot1", "ann"), ("ann", "bot22"), ("[a]b", "ann"), ("ann", "robot"), ("Bot", "")]
    records = [games(n, n + 1, black=b, white=w)[0] for n, (b, w) in enumerate(pairs)]
    out, metrics = read({"a": records}, filters={"exclude_accounts": ["bot*", "[a]b", "Ann"]})
    assert kept(out) == records[3:]
    assert metrics["rejected"] == {"filtered by account": 3}
    (warning,) = [line for line in capsys.readouterr().err.splitlines() if "warning" in line]
    assert "No account matches 'Ann'" in warning


def test_a_cap_counts_only_kept_games_of_named_players(read):
    pairs = ["aa", "ab", "ca", "cb", "cd", "bd", ("", "e"), ("", ""), ("", "")]
    records = [games(n, n + 1, black=b, white=w)[0] for n, (b, w) in enumerate(pairs)]
    small = Record(5, 0.5, (3,), black="a", white="b")
    out, metrics = read({"a": [small, records[0], *records]}, filters={"most_games_per_account": 2})
    assert kept(out) == [records[n] for n in (0, 1, 3, 4, 6, 7, 8)]
    assert metrics["rejected"] == {"over the account cap": 2, "repeat": 1, "other board size": 1}


def test_earlier_archives_do_not_use_up_the_cap_of_the_test_archive(read):
    archives = {"2018": games(0, 9, black="a"), "2019": games(9, 20, black="a")}
    out, metrics = read(archives, test_archives=["2019*"], filters={"most_games_per_account": 4})
    assert (kept(out, "test"), metrics["games_kept"]) == (archives["2019"][:4], 8)


@pytest.mark.parametrize(
    "split", [{"test_share": 0.3}, {"test_archives": ["*z*"]}, {"test_from": "2019-01-01"}]
)
def test_an_addition_changes_no_earlier_game_or_its_split(read, split):
    late = {"black": "a", "white": "", "date": "2019-02-03"}
    archives = {"m": games(0, 20, **late | {"date": "2018"}), "z": games(20, 40, **late)}
    additions = {
        "added-games/2/z": games(0, 60, **late | {"black": "b"}),
        "added-games/10/z": games(60, 70, **late | {"black": "b"}) + games(70, 90, **late),
        "added-games/11/z": [Record(19, 7.5, (move,)) for move in range(200)],
    }
    settings = split | {"filters": {"most_games_per_account": 25}}
    before, _ = read(archives, **settings)
    for name, records in additions.items():
        archives[name] = records
        after, _ = read(archives, **settings)
        earlier = list(GameStore(before / "games"))
        assert list(GameStore(after / "games"))[: len(earlier)] == earlier
        assert kept(after, "test") == kept(before, "test") != []
        assert read_json(after / "test_set.json") == read_json(before / "test_set.json")
        before = after
    assert "200 games. 0 were kept" in page(after)


def test_an_added_archive_cannot_be_named_as_the_test_split(read):
    with pytest.raises(KeimaError, match="No archive matches"):
        read({"a": games(0, 5), "added-games/1/z": games(5, 9)}, test_archives=["z*"])


def test_the_test_sets_digest_depends_only_on_its_games(read):
    def digest(train, test):
        out, _ = read({"a": train, "z": test}, test_archives=["z*"])
        return read_json(out / "test_set.json")["test_set"]

    first = digest(games(0, 5), games(10, 15))
    assert digest(games(0, 9), games(10, 15, black="other")[::-1]) == first
    assert digest(games(0, 5), games(10, 14)) != first != digest(games(0, 5), games(11, 16))


def test_a_turned_game_has_the_same_symmetric_identity():
    game = Record(9, 0.5, (10, 81, 33), black_setup=(20, 24, 60), white_setup=(1, 5))
    images = [turned(game, symmetry) for symmetry in range(8)]
    images = [replace(each, black_setup=tuple(sorted(each.black_setup))) for each in images]
    assert len(set(map(symmetric_identity, images))) == 1
    others = [replace(game, actions=(33, 81, 10)), replace(game, black_setup=(20, 24, 61))]
    assert symmetric_identity(game) not in map(symmetric_identity, others)


def test_the_report_counts_each_property_and_the_overlap(read):
    first, second, third = games(0, 3, black="ann", white="bob", date="2018-12-30")
    strangers = {"black": "cy", "white": "", "black_rank": "3级", "white_rank": "P9段"}
    test = [
        replace(
            turned(first, 5), black_rank="6d", white_rank="6 dan", result="W+R", date="2019-1-2"
        ),
        replace(first, **strangers, actions=first.actions[:30], result="B+3.5", date=""),
        Record(9, 0.5, (40,), (20, 60), first=2, result="0", date="2019-01-09", **strangers),
    ]
    assert 40 < len(first.actions) <= 60
    out, metrics = read({"a": [first, second, third, first], "z": test}, test_archives=["z*"])
    assert metrics["games"] == {"train": 2, "validation": 1, "test": 3}
    assert metrics["overlap"] == {
        "validation": {"same_moves": 0, "same_opening": 0, "same_account": 1},
        "test": {"same_moves": 1, "same_opening": 2, "same_account": 1},
    }
    assert (metrics["accounts"], metrics["top_account_share"]) == (3, 4 / 6)

    def tested(name):
        return [row for row in shares(out, name, "test") if row[1]]

    assert tested("account") == [("ann", 1), ("bob", 1), ("cy", 2), ("(not stated)", 2)]
    assert tested("rank") == [("3k", 2), ("6d", 1), ("9p", 2)]
    assert tested("length") == [("1 to 20", 1), ("21 to 40", 1), ("41 to 60", 1)]
    assert (tested("handicap"), tested("komi")) == ([("0", 2), ("2", 1)], [("0.5", 1), ("7.5", 2)])
    assert tested("result") == [("Black by points", 1), ("White by resignation", 1), ("Draw", 1)]
    assert tested("date") == [("2019-01", 2), ("(not stated)", 1)]
    assert (out / "archives.csv").read_text().splitlines()[1:] == [
        "a.tgz,0,4,2,1,0,2,2018-12,2018-12",
        "z.tgz,0,3,0,0,3,3,2019-01,2019-01",
    ]
    assert (out / "accounts.csv").read_text().splitlines()[1] == "ann,4,2,1,1"


def test_long_tables_keep_years_and_the_accounts_that_fill_a_small_split(read):
    old = [
        games(n, n + 1, black=f"p{n // 3}", date=f"{2000 + n // 12}-{n % 12 + 1}")[0]
        for n in range(96)
    ]
    out, _ = read({"a": old, "z": games(96, 98, black="z", date="2019")}, test_archives=["z*"])
    assert [row[0] for row in shares(out, "date")] == [*map(str, range(2000, 2008)), "2019"]
    assert ("z", 2) in shares(out, "account", "test")
    assert len(shares(out, "account")) == 24
    assert "rarer" in page(out)


def test_the_last_addition_is_compared_with_all_earlier_games(read):
    archives = {
        "a": games(0, 10, black="ann", white="bob", result="B+R"),
        "added-games/9/b": games(10, 20, black="ann", white="cy", result="B+R"),
        "added-games/10/c": games(19, 24, black="cy", white="new", result="B+R"),
    }
    out, metrics = read(archives)
    counts = {"games_read": 5, "games_kept": 4, "accounts": 2, "new_accounts": 1}
    assert metrics["last_addition"] == {"number": 10, **counts}
    changes = [tuple(change.values()) for change in report.read_report(out)["changes"]]
    assert changes[:2] == [("account", "ann", 1, 0), ("account", "new", 0, 1)]
    assert "Addition 10 held 5 games. 4 were kept, beside 20 earlier ones" in page(out)
    assert "last_addition" not in read({"a": archives["a"]})[1]
    assert path_digest(read(archives, workers=2)[0]) == path_digest(out)


def test_names_stay_text_and_name_no_metric(read):
    name = "=1+<script>"
    out, metrics = read({name: games(0, 5), "added-games/1/b": games(5, 9, black=name)})
    assert "script" not in str(metrics)
    assert "<script>" not in page(out)
    assert page(out).count("=1+&lt;script&gt;") == 3
    assert f"'{name}" in pd.read_csv(out / "accounts.csv")["account"].tolist()
    assert pd.read_csv(out / "archives.csv")["archive"][0] == f"'{name}.tgz"


def test_loose_files_are_listed_by_folder_and_an_older_output_is_replaced(tmp_path):
    for number, name in enumerate(("a.sgf", "b.sgf", "more/c.sgf")):
        (file := tmp_path / "in" / name).parent.mkdir(exist_ok=True)
        file.write_text(write_sgf(starter_records()[number]))
    command, out = ("ingest", tmp_path / "in", "--out", tmp_path / "out"), tmp_path / "out"
    call(*command)
    call(*command)
    for name in report.FILES:
        (out / name).unlink()
    assert "The data" not in page(out)
    call(*command)
    archives = pd.read_csv(out / "archives.csv", index_col=0)
    assert archives["games_read"].to_dict() == {"./": 2, "more/": 1}
