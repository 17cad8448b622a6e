"""Warnings for a stage whose model is no better than a baseline, such as random guessing."""

from collections.abc import Mapping
from pathlib import Path

from keima.base.files import read_json
from keima.networks.model_files import describe


def warning(stage: str, out: Path) -> str:
    """Return a warning if the model in a stage's output folder is no better than its baseline.

    A baseline is, for example, random guessing, or the SL policy for the RL policy. The result is
    "" if there is nothing to warn of.
    """
    metrics = read_json(out / "metrics.json")
    test = metrics.get("test", {})
    if "constant_mse" in test and test["mse"] >= test["constant_mse"]:
        found = "its error is {mse:.2f}, and a constant's {constant_mse:.2f}".format(**test)
    elif "top1" in test and test["top1"] <= 2 / describe(out).size ** 2:  # half the board is empty
        found = f"it predicts {test['top1']:.1%} of the moves, as a random guess would"
    elif test.get("winner", 1) <= 0.5:
        found = f"it names the winner in {test['winner']:.0%} of the positions, as a coin would"
    elif "sampling" in metrics and metrics["sampling"]["low"] <= 0.5:
        score = "{win_rate:.0%} ({low:.0%} to {high:.0%})".format(**metrics["sampling"])
        found = f"it scores {score} against the SL policy, which could be luck"
    elif "top_move" in metrics and (rate := metrics["top_move"]["win_rate"]) <= 0.5:
        found = f"its top move scores {rate:.0%} against the SL policy's"
    elif metrics.get("best_generation") == 0 and "generation" in metrics:
        found = f"no network of its first {metrics['generation']} generations has passed the gate"
    else:
        return ""
    return f"{stage} is no better than its baseline: {found}."


def warnings(outputs: Mapping[str, Path]) -> list[str]:
    """Return a warning for each stage whose model is no better than its baseline, in order.

    `outputs` maps each stage's name to its output folder. Self-play is a chain of stages, such as
    `zero-1-10` and `zero-11-20`. Only the last of them is checked, since its metrics cover the
    earlier ones.
    """
    blocks = [name for name in outputs if name.startswith("zero-") and name != "zero-start"]
    found = (warning(name, out) for name, out in outputs.items() if name not in blocks[:-1])
    return list(filter(None, found))
