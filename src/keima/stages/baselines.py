"""Warnings for a stage whose model is no better than its baseline."""

from collections.abc import Mapping
from pathlib import Path

from keima.base.files import read_json
from keima.networks.model_files import describe


def warning(stage: str, out: Path) -> str:
    """Return the warning for a stage's finished output, or "" if there is none."""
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
    """Return the warnings of a run's stages, in order.

    Among the blocks of generations, only the last is checked, since it covers the earlier ones.
    """
    blocks = [name for name in outputs if name.startswith("zero-") and name != "zero-start"]
    found = (warning(name, out) for name, out in outputs.items() if name not in blocks[:-1])
    return list(filter(None, found))
