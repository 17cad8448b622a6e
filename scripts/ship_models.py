"""Copy a finished workspace's models into the package, and write their card.

python scripts/ship_models.py runs/kgs --data "KGS games of 2001 to 2018, from u-go.net"
python scripts/ship_models.py runs/zero
python scripts/ship_models.py runs/kgs --policy-value
"""

import argparse
import shutil
import textwrap
from pathlib import Path
from typing import Any

import numpy as np

from keima.arena.standings import Standings
from keima.base.files import read_json, remove
from keima.models.resolve import (
    SHIPPED_POLICY_VALUE,
    SHIPPED_ZERO,
    SIZES,
    ZERO,
    resolve,
    shipped_models,
)
from keima.networks.model_files import DESCRIPTION, WEIGHTS, read_model, write_model
from keima.networks.search_file import read_search, write_search
from keima.pipeline.workspace.scaffold import read_recipe
from keima.stages.recipe import PARAMS, Recipe, flatten, load_recipe

MODELS = ("sl-policy", "rollout-policy", "rl-policy", "value")


def metrics(root: Path, stage: str) -> Any:
    return read_json(root / "out" / stage / "metrics.json")


def recipe_paragraph(recipe: Recipe) -> str:
    plain = flatten(load_recipe(recipe.name).results())
    changes = [f"`{k}={v}`" for k, v in flatten(recipe.results()).items() if v != plain[k]]
    return (
        f"**Recipe.** `{recipe.name}`{', with ' if changes else ''}{', '.join(changes)}. "
        f"[`{PARAMS}`]({PARAMS}) has every setting."
    )


def alphago_card(root: Path, recipe: Recipe, data: str) -> str:
    games, sl, rollout, rl, value = (metrics(root, stage) for stage in ("ingest", *MODELS))
    match = "{win_rate:.1%} ({low:.1%} to {high:.1%}) of {games} games".format
    rows = {
        "SL policy, top-1 and top-5": "{top1:.1%}, {top5:.1%}".format(**sl["test"]),
        "Rollout and tree policies, top-1": "{top1:.1%}, {tree_top1:.1%}".format(**rollout["test"]),
        "RL against SL, sampling at equal entropy": match(**rl["sampling"]),
        "RL against SL, top moves": match(**rl["top_move"]),
        "Value error in the middle game of self-play, and the best constant's": (
            "{midgame_mse:.3f}, {midgame_constant_mse:.3f}".format(**value["test"])
        ),
    }
    paragraphs = [
        f"# Keima's {games['size']}x{games['size']} models",
        f"**Data.** {data}. {games['games']['train']:,} games were trained on, and "
        f"{games['games']['test']:,} others tested on.",
        f"{recipe_paragraph(recipe)} The engine takes its `search` section. "
        f"The value network knows even games at komi {recipe.komi:g}.",
    ]
    return card(paragraphs, "Result", rows)


def zero_card(root: Path, recipe: Recipe) -> str:
    games = recipe.generations * recipe.zero.self_play.games
    elo = {row.player: row.elo for row in Standings.load(root / "out/tournament").rows}
    paragraphs = [
        f"# Keima's {recipe.zero.size}x{recipe.zero.size} Zero network",
        f"**Data.** None but its own {games:,} games, in {recipe.generations} generations.",
        f"{recipe_paragraph(recipe)} It has seen only even games at komi {recipe.komi:g}.",
    ]
    heading = f"Elo in its run's tournament, at {recipe.zero_tournament.simulations} simulations"
    return card(paragraphs, heading, {f"`{name}`": f"{each:.0f}" for name, each in elo.items()})


def card(paragraphs: list[str], heading: str, rows: dict[str, str]) -> str:
    table = [f"| {heading} | |", "|---|---|", *(f"| {k} | {text} |" for k, text in rows.items())]
    return "\n\n".join([*(textwrap.fill(each, 100) for each in paragraphs), "\n".join(table), ""])


def ship(root: Path, target: Path, models: dict[Path, Path], text: str) -> None:
    """Replace `target` with the models, the recipe and the card. `models` maps source to target."""
    remove(target)
    for source, folder in models.items():
        folder.mkdir(parents=True)
        for name in (DESCRIPTION, WEIGHTS):
            shutil.copyfile(source / name, folder / name)
    shutil.copyfile(root / PARAMS, target / PARAMS)
    (target / "README.md").write_text(f"{text.rstrip()}\n", encoding="utf-8")


def ship_policy_value(root: Path) -> None:
    """Ship the network in half precision. It grows over many runs, so its card is not written."""
    description, weights = read_model(root / "out/policy-value", "zero", None)
    halves = {name: array.astype(np.float16) for name, array in weights.items()}
    write_model(SHIPPED_POLICY_VALUE, description, halves)
    write_search(SHIPPED_POLICY_VALUE, read_search(root / "out/policy-value"))
    print(f"Add this run to {SHIPPED_POLICY_VALUE / 'README.md'}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--data", help="what the games are, and whose")
    parser.add_argument("--policy-value", action="store_true", help="ship that network alone")
    options = parser.parse_args()
    root, recipe = options.workspace, read_recipe(options.workspace)
    if options.policy_value:
        ship_policy_value(root)
        return
    if recipe.graph == "zero":
        if (recipe.zero.game, recipe.zero.size) != ("go", 9) or recipe.zero.start == "archives":
            parser.error("the shipped Zero network is for 9x9 Go, and learns from nothing")
        ship(
            root,
            SHIPPED_ZERO,
            {resolve(root, [ZERO]).folder: SHIPPED_ZERO},
            zero_card(root, recipe),
        )
        return

    if not options.data:
        parser.error("say with --data what the games are")
    if (size := metrics(root, "ingest")["size"]) not in SIZES:
        parser.error(f"models are shipped for the sizes {SIZES}, and these are for {size}")
    target = shipped_models(size)
    models = {root / "out" / model: target / model for model in MODELS}
    ship(root, target, models, alphago_card(root, recipe, options.data))


if __name__ == "__main__":
    main()
