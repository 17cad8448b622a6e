"""What a release promises, as plain data. To record a new release, check it out and run:

    export KEIMA_PRECISION=fp32 PYTHONPATH=tests
    python -m support.release tests/formats/stored/release-COMMIT

Its `workspace.tar.xz` is a finished `smoke` workspace, with a match in `match/`. Any
`zero.tar.xz` is a finished `zero-smoke` workspace, without its games and checkpoints.
"""

import importlib
import inspect
import re
import sys
from pathlib import Path

import numpy as np
import typer

from keima.base.files import write_json
from keima.frontends.cli.cluster import app as pipelines
from keima.frontends.cli.main import app
from keima.games.go import GO
from keima.go import Game
from keima.go.match_state import MatchState
from keima.models.resolve import shipped_models
from keima.networks.hardware import Hardware
from keima.networks.torch_backend import network_evaluator
from keima.networks.zero import ZeroNetwork
from keima.players.engine.settings import EngineSettings
from keima.players.parsing import parse_player
from keima.players.player import play_out, seats
from keima.players.policy import PolicyPlayer
from keima.players.variants import Models
from keima.stages.recipe import Recipe, flatten, load_recipe, recipe_names
from keima.training.selfplay.value_games import play_value_games
from keima.training.selfplay.zero import SelfPlay
from support.networks import ONE_CORE

_DOCS = Path(__file__).parents[2] / "docs"

REPLACED = Path(__file__).parents[1] / "formats/stored/release-8f7ff7f"
"""It has the pretrained models of that release that have been replaced since."""


def surface():
    """Each public name, with the names below it: options, parameters or members."""
    found = {
        "recipes": recipe_names(),
        "settings": list(flatten(Recipe().model_dump())),
        "player keys": list(EngineSettings.model_fields),
    }
    for program, commands in (
        ("keima", app),
        ("pipelines", pipelines),
        ("keima cluster", pipelines),
    ):
        for name, command in typer.main.get_command(commands).commands.items():
            flags = [flag for each in command.params for flag in each.opts + each.secondary_opts]
            found[f"{program} {name}"] = flags
    for module, names in re.findall(
        r"^\| `(keima\S*)` \| (.+?) \|", (_DOCS / "api.md").read_text(), re.M
    ):
        for name in re.findall(r"`(\w+)`", names):
            found |= _describe(f"{module}.{name}", getattr(importlib.import_module(module), name))
    return found


def _describe(name, thing):
    if inspect.isfunction(thing):
        parameters = inspect.signature(thing).parameters
        return {name: [f"{place} {each}" for place, each in enumerate(parameters)]}
    if not inspect.isclass(thing):
        return {name: []}
    members = {*vars(thing), *getattr(thing, "__annotations__", ())}
    members = sorted(each for each in members if each[0] != "_" and each != "model_config")
    found = {name: members}
    for member in (*members, "__init__"):
        if inspect.isfunction(method := vars(thing).get(member)):
            found |= _describe(f"{name}.{member}", method)
    return found


def seeded_games():
    """Of every search and kind of self-play, with the shipped 9x9 models in fp32."""
    models, quick = Models(shipped_models(9), resources=ONE_CORE), load_recipe("quick")
    search = quick.search.model_copy(update={"simulations": 24})
    players = {name: models.player(name, search) for name in ("rvp", "vp", "rv", "r", "p", "q")}
    found = {}
    for name, player in (players | {"uct": parse_player("uct,sims=100").player()}).items():
        game = Game(9, max_moves=12).after([30, 50])
        play_out([game], [seats(player, player)], [np.random.default_rng(1)])
        found[f"lockstep {name}"] = game.actions

    for text in ("alphago", "alphago,uses=vp", "uct"):
        keys = ",sims=60,devices=cpu" + ",from=shipped" * (text != "uct")
        keys += ",uses=rvp" * (text == "alphago")  # the paper's networks, as in the first release
        engine, state = parse_player(text + keys, size=9).bot(), MatchState(9, 7.5)
        for colour in (1, 2) * 3:
            state = state.after(colour, engine.move(state, colour))
        found[f"engine {text}"] = state.game(1).actions

    sl = PolicyPlayer(models.evaluator("sl-policy"))
    rl = PolicyPlayer(Models(REPLACED, resources=ONE_CORE).evaluator("rl-policy"))
    games = play_value_games(range(2), Game(9, max_moves=40), sl, rl, quick.value_games, seed=1)
    found["value games"] = [[list(game.record.actions), list(game.train_on)] for game in games]

    zero, evaluator = load_recipe("zero-quick").zero, _zero_evaluator()
    for method in ("gumbel", "puct"):
        self_play = SelfPlay(
            zero.search.model_copy(update={"method": method}), zero.self_play, 1, 1, -1, False
        )
        games = self_play.play(range(2), GO, lambda _: Game(9, max_moves=10), evaluator)
        found[f"self-play {method}"] = [list(game.record.actions) for game in games]
    return found


def _zero_evaluator():
    return network_evaluator(
        ZeroNetwork.load(REPLACED / "zero-9x9"), Hardware.choose(ONE_CORE), 8, fill_eyes=False
    )


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    write_json(folder / "surface.json", surface())
    write_json(folder / "games.json", seeded_games())
