"""Each numeric flag, player key and setting, at its edges, gives a result or a one-line refusal."""

import inspect
import io
import random
import shutil
import typing
from contextlib import closing, suppress
from unittest.mock import patch

import pytest
from support.commands import call

from keima.base.errors import KeimaError
from keima.frontends.cli.main import app
from keima.go import BLACK
from keima.go.match_state import MatchState
from keima.pipeline.workspace.runner import run_stage
from keima.pipeline.workspace.scaffold import prepare
from keima.players.engine.settings import EngineSettings
from keima.players.parsing import parse_player
from keima.stages.recipe import flatten, load_recipe, to_yaml
from keima.stages.table import stage_table

SMALL = ["-1", "0", "1", "1.0e-300"]
HUGE = [str(2**31), str(2**63), str(10**30), "1.0e+308"]
NOT_FINITE = ["nan", "inf", ".nan", "-.inf"]
GAME = "(;SZ[5]RE[B+R];B[cc];W[bb];B[dd])"
ARENA = ("random", "random", "--games=2", "--size=5", "--workers=1")
# For each command, arguments that make it brief. One that cannot be brief is given a missing input,
# or has its options in common with one that can.
BRIEF = {
    "match": ARENA,
    "tournament": ARENA,
    "play": ("uct,sims=2", "--size=5"),
    "review": ("a.sgf", "--player=alphago,from=shipped,sims=2"),
    "evaluate": ("shipped", "a.sgf"),
    "ingest": ("a.sgf", "--out=ingested"),
    "cluster compile": ("--recipe=smoke", "--vary=search.mixing=0,1"),
    "bench": ("--games=missing",),
    "estimate": ("--recipe=missing",),
    "tune": ("missing", "exploration=1..2"),
    "sweep": ("sweep", "--recipe=missing"),
    "compare": ("missing", "missing-too"),
    "experiment": ("missing",),
    "cluster submit": ("--recipe=missing",),
    "cluster local": ("--recipe=missing",),
    "web": ("missing",),
    "ui": ("--missing",),
}


def is_numeric(kind):
    return kind in (int, float) or any(map(is_numeric, typing.get_args(kind)))


def flags(commands, prefix=""):
    for command in commands.registered_commands:
        for name, parameter in inspect.signature(command.callback).parameters.items():
            if is_numeric(parameter.annotation):
                own = command.name or command.callback.__name__
                yield prefix + own, "--" + name.replace("_", "-")
    for group in commands.registered_groups:
        yield from flags(group.typer_instance, f"{group.name} ")


@pytest.mark.parametrize(("command", "flag"), list(flags(app)))
def test_a_flag(tmp_path, command, flag):
    (tmp_path / "a.sgf").write_text(GAME)
    for value in ["-1", "0", "1", "nan", "inf", str(2**63), str(10**30)]:
        arguments = (*command.split(), *BRIEF[command], f"{flag}={value}")
        with patch("sys.stdin", io.StringIO("")):
            result = call(*arguments, cwd=tmp_path, status=(0, 2))
        if result.returncode:
            assert result.stderr.splitlines()[-1].startswith("keima: ")
        assert result.returncode or value not in ("nan", "inf")


@pytest.mark.parametrize("player", ["alphago,from=shipped", "rvp,from=shipped", "zero"])
@pytest.mark.parametrize(
    "key",
    [key for key, field in EngineSettings.model_fields.items() if is_numeric(field.annotation)],
)
def test_a_player_key(player, key):
    budget = "seconds=0.01" if key == "sims" else "sims=10"
    for value in [*SMALL, *HUGE, *NOT_FINITE]:
        text = f"{player},{budget},{key}={value}"
        with suppress(KeimaError), closing(parse_player(text, size=9).bot()) as bot:
            assert 0 <= bot.move(MatchState(9), BLACK) <= 81, text


def numeric_settings(name):
    settings = flatten(load_recipe(name).results())
    return [key for key, value in settings.items() if type(value) in (int, float)]


@pytest.mark.parametrize("name", ["smoke", "zero-smoke", "distil"])
def test_every_setting_gives_a_pipeline_or_a_refusal(name):
    rng, accepted = random.Random(name), 0
    for key in numeric_settings(name):
        for value in ["0", rng.choice(SMALL), rng.choice(HUGE), rng.choice(NOT_FINITE)]:
            with suppress(KeimaError):
                recipe = load_recipe(name, [f"{key}={value}"])
                assert value not in NOT_FINITE, key
                accepted += len(stage_table(recipe)) > 0 and bool(to_yaml(recipe))
    assert accepted > 20


@pytest.mark.parametrize(
    "key",
    [
        *("sl_policy.steps", "sl_policy.batch_size", "sl_policy.network.depth", "report.rollouts"),
        *("value_games.games", "value_games.latest_random_move", "tournament.openings"),
        *("value_games.games_per_block", "value.test_positions", "policy_value_games.games"),
    ],
)
def test_a_setting_that_would_overflow_is_refused(key):
    with pytest.raises(KeimaError, match=f"{key} cannot be .* less than or equal to"):
        load_recipe("smoke", [f"{key}={2**63}"])


def stage_cases():
    """Each setting of `smoke` that a stage owns, with that stage. A seeded few are not slow."""
    stages = {
        stage.name.replace("-", "_"): stage.name for stage in stage_table(load_recipe("smoke"))
    }
    stages["search"] = "tournament"
    keys = [key for key in numeric_settings("smoke") if key.partition(".")[0] in stages]
    quick = random.Random(0).sample(keys, 4)
    for key in keys:
        marks = () if key in quick else pytest.mark.slow
        yield pytest.param(stages[key.partition(".")[0]], key, marks=marks)


@pytest.mark.parametrize(("stage", "key"), list(stage_cases()))
def test_a_stage_runs_with_the_least_value_of_a_setting(workspace, stage, key):
    def accepts(value):
        with suppress(KeimaError):
            return load_recipe("smoke", [f"{key}={value}"])

    least = next(
        value for value in ("0", "1.0e-300", "1.0e-9", "1", "2", "5", "9") if accepts(value)
    )
    shutil.rmtree(output := workspace / "out" / stage)
    refusal = ""
    try:
        run_stage(workspace, prepare(workspace, overrides=[f"{key}={least}"]), stage)
    except KeimaError as error:
        refusal = str(error)
    assert len(refusal.splitlines()) + (output / "metrics.json").exists() == 1
