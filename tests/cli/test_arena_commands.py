import json
import shutil
import sys
from pathlib import Path

import pytest
from support import tracking
from support.commands import call, refusal, run

from keima.go.sgf import read_sgf
from keima.models.resolve import shipped_models
from keima.pipeline.workspace.code import Sources

BAD_ENGINE = f"gtp:{sys.executable} {Path(__file__).parents[1] / 'support/bad_engine.py'}"


@pytest.fixture(autouse=True)
def _own_store(empty_store, tmp_path_factory, monkeypatch):
    """Each test logs its matches to an empty MLflow store."""
    shutil.copy(empty_store, home := tmp_path_factory.mktemp("home"))
    monkeypatch.setenv("KEIMA_HOME", str(home))


def play(folder, *arguments):
    return json.loads(call(*arguments, "--json", cwd=folder).stdout)


def records(result, folder):
    return [
        next(read_sgf(f.read_bytes())) for f in sorted(folder.glob(f"{result['folder']}/sgf/*"))
    ]


def test_a_match_resumes_goes_further_and_is_logged(tmp_path):
    match = ("match", "uct,sims=100", "random", "--size=7")
    first = play(tmp_path, *match, "--games=4", "--workers=2")
    assert (first["win_rate"], first["distinct_games"]) == (1, 4)
    games, files = records(first, tmp_path), sorted(tmp_path.glob("runs/arena/*/games/*"))
    files.pop().unlink()
    times = [file.stat().st_mtime_ns for file in files]

    second = play(tmp_path, *match, "--games=6", "--workers=1")
    assert records(second, tmp_path)[:4] == games
    assert [file.stat().st_mtime_ns for file in files] == times
    assert [r.data.params["games"] for r in tracking.runs()] == ["4", "6"]
    assert tracking.runs()[1].data.metrics["win_rate"] == second["win_rate"]
    other = call(*match, "--komi=5", "--out", first["folder"], cwd=tmp_path, status=2)
    assert "other players" in other.stderr


@pytest.mark.parametrize("edit", ["weights", "search", "code"])
def test_games_of_other_weights_settings_or_code_are_kept_apart(tmp_path, monkeypatch, edit):
    models = shutil.copytree(shipped_models(9), tmp_path / "models")
    match = ("match", "policy,from=models", "random", "--games=2", "--workers=1")
    first, named = play(tmp_path, *match), play(tmp_path, *match, "--out=named")
    old = {
        file: file.read_bytes() for file in tmp_path.rglob("*.json") if "models" not in file.parts
    }
    if edit == "weights":
        shutil.copytree(models / "rl-policy", models / "sl-policy", dirs_exist_ok=True)
    elif edit == "search":
        (models / "params.yaml").write_text("search: {exploration: 3}")
    else:
        monkeypatch.setattr(Sources, "module_listing", lambda self, module: "an edited listing")

    for before, options in ((first, ()), (named, ("--out=named",))):
        result = call(*match, *options, "--json", cwd=tmp_path)
        assert "already in" not in result.stderr
        after = json.loads(result.stdout)
        assert (after["games"], len(records(after, tmp_path))) == (2, 2)
        assert after["folder"] != before["folder"]
    assert old == {file: file.read_bytes() for file in old}
    assert "2 of 2 games are already" in call(*match, "--out=named", cwd=tmp_path).stderr


@pytest.mark.slow
def test_two_workspaces_and_gnu_go_are_rated_in_one_pool(smoke, longer_match, program, tmp_path):
    program("gnugo")
    players = (f"alphago,from={smoke},sims=8,name=[b]one", f"policy,from={longer_match},name=two")
    lines = run(
        "keima", "tournament", *players, "gnugo,level=0", "--games=2", "--workers=1", cwd=tmp_path
    ).stdout
    assert "9x9, komi 7.5, gnugo,level=0 = 0. 6 games" in lines
    assert "forfeit" not in lines
    (row,) = [line for line in lines.splitlines() if "[b]one" in line]
    assert "8 sims" in row


def test_a_scorer_scores_the_games(program, tmp_path):
    program("gnugo")
    options = ("--size=7", "--games=2", "--workers=1", "--scorer=gnugo")
    result = play(tmp_path, "match", "uct,sims=100,resign=-1", "random", *options)
    assert (result["win_rate"], result["endings"]["two_passes"]) == (1, 2)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ("crash", "crashed"),
        ("hang", "hung"),
        ("repeat", "illegal move 'A1'"),
        ("babble", "'[bold]'"),
    ],
)
def test_a_faulty_engine_forfeits_with_its_reason(tmp_path, fault, reason):
    options = ("--games=2", "--patience=1.5", "--workers=1")
    result = play(tmp_path, "match", "random", f"{BAD_ENGINE} {fault}", *options)
    assert (result["win_rate"], result["endings"]["forfeit"]) == (1, 2)
    assert all(reason in line for line in result["forfeits"])
    assert [record.result for record in records(result, tmp_path)] == ["B+F", "W+F"]


def test_a_slow_engine_loses_on_time(tmp_path):
    result = play(tmp_path, "match", "random", f"{BAD_ENGINE} dawdle", "--games=2", "--clock=1")
    assert (result["win_rate"], result["endings"]["time"]) == (1, 2)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("match random gtp:nowhere", "Cannot start nowhere"),
        ("match random gtp:true", "true crashed at `boardsize 9`"),
        ("match random random --games 3", "Make --games 4"),
        ("play alphazero", "no player 'alphazero'"),
        ("play uct,sim=3", "Did you mean sims?"),
        ("play uct,simulations=3", "Did you mean sims?"),
        ("play alpahgo", "Did you mean alphago?"),
        ("play ..", "write alphago,from=.. or zero,from=.."),
        ("play uct,sims=many", "sims cannot be 'many'"),
        ("play alphago,from=.", "holds no trained models"),
        ("play policy,from=MODELS --size 13", "models are for 9x9"),
        ("play gnugo,level=99", "no level '99'"),
        ("play uct,uses=vp", "uct has only rollouts"),
    ],
)
def test_a_bad_player_gets_one_line(tmp_path, arguments, complaint):
    words = [word.replace("MODELS", str(shipped_models(9))) for word in arguments.split()]
    result = call(*words, cwd=tmp_path, status=2)
    (line,) = result.stderr.splitlines()
    assert complaint in line
    assert (result.stdout, list(tmp_path.iterdir())) == ("", [])


def test_a_protocol_refuses_a_bad_player_on_standard_error(tmp_path):
    assert "no player 'alphazero'" in refusal("gtp", "alphazero", cwd=tmp_path)
    assert "for chess. Name one" in refusal("uci", "zero", cwd=tmp_path)


def test_the_first_player_gives_the_handicap_in_every_game(tmp_path):
    match = ("match", "uct,sims=100", "random", "--size=7", "--games=3", "--workers=1")
    result = play(tmp_path, *match, "--handicap=2")
    assert (result["win_rate"], result["komi"], result["handicap"]) == (1, 0.5, 2)
    found = {(r.black, r.black_setup, r.first, r.result[:2]) for r in records(result, tmp_path)}
    assert found == {("random", (18, 30), 2, "W+")}
    assert "takes 2 to 4 stones" in call(*match, "--handicap=5", cwd=tmp_path, status=2).stderr


def test_a_tournament_takes_the_options_of_a_match(tmp_path):
    players, options = ("uct,sims=30", "random", "random"), ("--size=5", "--games=2", "--workers=1")
    result = play(tmp_path, "tournament", *players, *options)
    elo = {row["player"]: row["elo"] for row in result["rows"]}
    assert (result["size"], result["games"], elo["random #2"]) == (5, 6, 0)
    assert max(elo, key=elo.get) == "uct,sims=30"
    assert "win_rate" not in result


def test_the_sprt_stops_at_the_same_game_with_any_number_of_workers(tmp_path):
    match = ("match", "uct,sims=50", "random", "--size=5", "--sprt", "--margin=200")
    one, two = (play(tmp_path, *match, f"--workers={n}", f"--out={n}") for n in (1, 2))
    assert one["games"] == two["games"] == len(list(tmp_path.glob("1/games/*"))) < 30
    assert "uct,sims=50 is stronger" in one["sprt"]
    assert "undecided" in play(tmp_path, *match, "--games=4", "--out=1")["sprt"]
    weaker = play(tmp_path, "match", "random", "uct,sims=50", *match[3:], "--workers=1")
    assert "random is not 200 Elo stronger" in weaker["sprt"]


def test_tuning_resumes_and_is_logged(tmp_path):
    tune = ("tune", "uct,sims=40", "expansion_threshold=0..60", "exploration=0..40", "--size=5")
    tune += ("--against=uct,sims=40", "--confirm=20", "--workers=1")
    first = play(tmp_path, *tune, "--games=96")
    files = {file: file.stat().st_mtime_ns for file in tmp_path.glob("runs/tuning/*/*/games/*")}
    assert len(files) == 96 + 20
    assert play(tmp_path, *tune, "--games=96") == first
    assert files == {file: file.stat().st_mtime_ns for file in files}
    (logged,) = tracking.runs()
    assert logged.data.metrics["win_rate"] == first["win_rate"]
    assert tracking.curve(logged, "exploration")[-1] == (2, first["settings"]["exploration"])
    assert isinstance(first["settings"]["expansion_threshold"], int)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["uct", "explorashun=0..1"], "Did you mean exploration?"),
        (["uct", "exploration=2..1"], "with the lower end first"),
        (["uct", "exploration=0..inf"], "LOW..HIGH"),
        (["uct", "mixing=0..2"], "mixing cannot be"),
        (["uct", "rollout_share=0..1"], "no policy-value network"),
        (["random", "exploration=0..1"], "no search of Keima's"),
    ],
)
def test_tuning_refuses_before_any_game(tmp_path, arguments, complaint):
    assert complaint in refusal("tune", *arguments, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
