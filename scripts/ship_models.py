"""Copy a finished workspace's models into the package, and write their card.

python scripts/ship_models.py runs/kgs --data "KGS games of 2001 to 2018, from u-go.net"
"""

import argparse
import shutil
import textwrap
from pathlib import Path

from keima.base.files import read_json, remove
from keima.engine.shipped import shipped_models
from keima.networks.model_files import DESCRIPTION, WEIGHTS
from keima.stages.recipe import flatten, load_recipe
from keima.stages.workspace import PARAMS, read_recipe

MODELS = ("sl-policy", "rollout-policy", "rl-policy", "value")


def card(root: Path, data: str) -> str:
    recipe = read_recipe(root)
    games, sl, rollout, rl, value = (
        read_json(root / "out" / stage / "metrics.json") for stage in ("ingest", *MODELS)
    )
    plain = flatten(load_recipe(recipe.name).results())
    changes = [f"`{k}={v}`" for k, v in flatten(recipe.results()).items() if v != plain[k]]
    match = "{win_rate:.1%} ({low:.1%} to {high:.1%}) of {games} games".format
    rows = {
        "SL policy, top-1 and top-5": "{top1:.1%}, {top5:.1%}".format(**sl["test"]),
        "Rollout and tree policies, top-1": "{top1:.1%}, {tree_top1:.1%}".format(**rollout["test"]),
        "RL against SL, both sampling": match(**rl["sampling"]),
        "RL against SL, top moves": match(**rl["top_move"]),
        "Value error in the middle game of self-play, and the best constant's": (
            "{midgame_mse:.3f}, {midgame_constant_mse:.3f}".format(**value["test"])
        ),
    }
    paragraphs = [
        f"# Keima's {games['size']}x{games['size']} models",
        f"**Data.** {data}. {games['games']['train']:,} games were trained on, and "
        f"{games['games']['test']:,} others tested on.",
        f"**Recipe.** `{recipe.name}`{', with ' if changes else ''}{', '.join(changes)}. "
        f"[`{PARAMS}`]({PARAMS}) has every setting, and the engine takes its `search` section. "
        f"The value network knows even games at komi {recipe.komi:g}.",
    ]
    table = ["| Result | |", "|---|---|", *(f"| {name} | {text} |" for name, text in rows.items())]
    return (
        "\n\n".join([*(textwrap.fill(each, 100) for each in paragraphs), "\n".join(table)]) + "\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--data", required=True, help="what the games are, and whose")
    options = parser.parse_args()
    root, text = options.workspace, card(options.workspace, options.data)
    target = shipped_models(read_json(root / "out/ingest/metrics.json")["size"])
    remove(target)
    for model in MODELS:
        (target / model).mkdir(parents=True)
        for name in (DESCRIPTION, WEIGHTS):
            shutil.copyfile(root / "out" / model / name, target / model / name)
    shutil.copyfile(root / PARAMS, target / PARAMS)
    (target / "README.md").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
