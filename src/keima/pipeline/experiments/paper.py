"""Experiments on playing strength from the papers on AlphaGo (2016) and AlphaGo Zero (2017).

Each reports its results beside those that the paper published.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from keima.arena.ratings import Estimate, describe_lead, expected_score
from keima.base.settings import Resources
from keima.data.store import Split
from keima.models import Model
from keima.networks.accuracy import move_scores
from keima.pipeline.experiments.comparison import ELO, FIGURES, figure, with_players
from keima.pipeline.experiments.intervals import mean_over_seeds
from keima.pipeline.experiments.pool import Arm, Pool
from keima.pipeline.experiments.runs import Run
from keima.stages.recipe import Recipe
from keima.stages.report.page import PAPER_ELO
from keima.stages.report.plots import interval_plot, scatter_plot
from keima.stages.report.results import Column, Results
from keima.stages.table import OUT

# Silver et al. (2016), Extended Data Table 3. A key is (filters, symmetries, planes). Its values
# are the test and training accuracy, and the win rate against the first row without and with
# search, all in percent.
_TABLE_3 = {
    (192, 1, 48): (55.4, 58.0, 50, 50),
    (128, 1, 48): (54.6, 57.0, 36, 53),
    (256, 1, 48): (55.9, 59.1, 67, 55),
    (256, 2, 48): (56.5, 59.8, 67, 38),
    (256, 4, 48): (56.9, 60.2, 69, 14),
    (256, 8, 48): (57.0, 60.4, 69, 5),
    (192, 1, 4): (47.6, 51.4, 25, 15),
    (192, 1, 12): (54.7, 57.1, 30, 34),
    (192, 1, 20): (54.7, 57.2, 38, 40),
    (192, 8, 4): (49.2, 53.2, 24, 2),
    (192, 8, 12): (55.7, 58.3, 32, 3),
    (192, 8, 20): (55.8, 58.4, 42, 3),
}
_TABLE_3_COLUMNS = {
    "test": Column("Test", ".1%"),
    "train": Column("Training", ".1%"),
    "raw": Column("Raw wins", ".0%"),
    "search": Column("Search wins", ".0%"),
}
# Extended Data Table 8: Elo by threads, with 8 GPUs.
_TABLE_8 = {1: 2203, 2: 2393, 4: 2564, 8: 2665, 16: 2778, 32: 2867, 40: 2890}
# Silver et al. (2017), Figure 4: each of the two changes is worth about 600 Elo.
_ARCHITECTURES = {"dual-res": 0, "sep-res": -600, "dual-conv": -600, "sep-conv": -1200}
_SPLITS: tuple[Split, ...] = ("test", "train")
_POSITIONS = 5_000


@dataclass(frozen=True)
class Budget:
    """How long an experiment's matches are, and where they are saved."""

    seconds: float
    """The seconds for each move, for the players whose search is limited by time."""
    games: int
    """The number of games between each pair of players."""
    folder: Path
    """The folder in which the matches are saved."""


def network_arms(recipe: Recipe) -> dict[str, dict[str, Any]]:
    """Return the policy networks to train for Extended Data Table 3 of the 2016 AlphaGo paper.

    The result maps a name, such as `width=64 planes=48`, to the settings that it changes in
    `recipe`. The paper's widths are scaled to the width of the recipe's own network.
    """
    shapes = [(_width(recipe, filters), planes) for filters, _, planes in _TABLE_3]
    return {
        _network_name(w, p): {"sl_policy.network": {"width": w, "planes": p}} for w, p in shapes
    }


def networks(recipe: Recipe, trained: Mapping[str, Arm], budget: Budget) -> Results:
    """Compare policy networks by their width, input planes and number of symmetries averaged over.

    This repeats Extended Data Table 3 of the 2016 AlphaGo paper.
    """
    raw, searching, rows = [], [], list[dict[str, Any]]()
    for (filters, symmetries, planes), published in _TABLE_3.items():
        arm = trained[_network_name(_width(recipe, filters), planes)]
        name, ensemble = f"{arm.name} symmetries={symmetries}", f"ensemble={symmetries}"
        raw.append(Arm(name, arm.runs, f"policy,{ensemble}"))
        searching.append(
            Arm(name, arm.runs, f"alphago,uses=rp,{ensemble},seconds={budget.seconds}")
        )
        row = {
            f"paper_{k}": each / 100 for k, each in zip(_TABLE_3_COLUMNS, published, strict=True)
        }
        own = {
            str(s): mean_over_seeds([_accuracy(run, s, symmetries) for run in arm.runs])
            for s in _SPLITS
        }
        rows.append({"network": name, "paper_filters": filters, **row, **own})
    lines = []
    for key, manner, arms in (("raw", "Without", raw), ("search", "With", searching)):
        pool = Pool(arms, budget.games, budget.folder, against_first=True)
        for each, lead in zip(rows, map(pool.lead, arms), strict=True):
            each[key] = Estimate(*map(expected_score, (lead.value, lead.low, lead.high)))
        clear = sum(not each[key].low <= 0.5 <= each[key].high for each in rows)
        lines.append(
            f"{manner} search, {clear} of the other rows can be told apart from the first."
        )
    columns = {"network": Column("Network"), "paper_filters": Column("Paper's width")}
    for key, column in _TABLE_3_COLUMNS.items():
        columns |= {key: column, f"paper_{key}": column._replace(heading="Paper")}
    points = {
        each["network"].rpartition(" ")[0]: [(each["train"].value, each["search"].value)]
        for each in rows
        if each["network"].endswith("=1")
    }
    method = (
        "Extended Data Table 3 of the 2016 paper. Wins are against the first row. The search has "
        f"rollouts and no value network, and {budget.seconds:g} s a move. {pool.method()} "
        "As many are played without search."
    )
    plot = scatter_plot(points, "training top-1, %", "search wins, %")
    return Results(
        "width, planes and symmetries", columns, rows, lines, method, {"Figure 2a": plot}
    )


def variants(recipe: Recipe, trained: Mapping[str, Arm], budget: Budget) -> Results:
    """Rate players that use each combination of rollouts, value network and policy network.

    This repeats Extended Data Table 7 of the 2016 AlphaGo paper.
    """
    runs, uses = trained[recipe.name].runs, ("rvp", "rp", "vp", "rv", "v", "r")
    arms = [Arm(each, runs, f"alphago,uses={each},seconds={budget.seconds}") for each in uses]
    pool = Pool([*arms, Arm("p", runs, "policy,priors=sl")], budget.games, budget.folder)
    method = (
        "Extended Data Table 7 of the 2016 paper: r is rollouts, v the value network, and p the "
        f"policy network. Each search has {budget.seconds:g} s a move."
    )
    return _beside("variants", pool, PAPER_ELO, method)


def threads(recipe: Recipe, trained: Mapping[str, Arm], budget: Budget) -> Results:
    """Rate the search with different numbers of threads, at a fixed time for each move.

    This repeats Extended Data Table 8 of the 2016 AlphaGo paper.
    """
    runs, cores = trained[recipe.name].runs, Resources().core_count()
    published = {f"threads={n}": elo for n, elo in _TABLE_8.items() if n <= max(cores, 2)}
    arms = [Arm(n, runs, f"alphago,uses=rvp,{n},seconds={budget.seconds}") for n in published]
    method = (
        f"Extended Data Table 8 of the 2016 paper, on {cores} cores at {budget.seconds:g} s a move."
    )
    return _beside("threads", Pool(arms, budget.games, budget.folder), published, method)


def architecture_arms(recipe: Recipe) -> dict[str, dict[str, Any]]:
    """Return the four architectures to train for Figure 4 of the 2017 AlphaGo Zero paper.

    The result maps a name, such as `dual-res`, to the settings that it changes in `recipe`. Policy
    and value either share a trunk (`dual`) or not (`sep`), and a trunk is either residual (`res`)
    or plain (`conv`). Both kinds of trunk have the same number of convolutions, and neither has
    batch norm.
    """
    alike = {"batch_norm": False, "global_pooling": False}
    plain = {"trunk": "plain", "depth": 2 * recipe.zero.network.depth + 1}
    return {
        name: {
            "zero.start": "archives",
            "zero.network": {"separate_trunks": name.startswith("sep"), **alike}
            | (plain if name.endswith("conv") else {"trunk": "residual"}),
        }
        for name in _ARCHITECTURES
    }


def architectures(recipe: Recipe, trained: Mapping[str, Arm], budget: Budget) -> Results:
    """Rate the four network architectures in Figure 4 of the 2017 AlphaGo Zero paper.

    Policy and value come from either one network or two, whose layers are either residual or plain.
    """
    method = (
        "Figure 4 of the 2017 paper, whose ratings are rounded: one network (dual) or two (sep), "
        "residual (res) or plain (conv), with no batch norm. All learn from the archives, "
        f"and search {recipe.zero_tournament.simulations} simulations a move."
    )
    pool = Pool(with_players(list(trained.values())), budget.games, budget.folder)
    return _beside("architectures", pool, _ARCHITECTURES, method, ["zero_start_top1"])


def _width(recipe: Recipe, filters: int) -> int:
    """Scale a network width from the 2016 AlphaGo paper, `filters`, to the size of this run.

    The paper's usual 192 filters become the width of the recipe's policy network, and other widths
    are scaled in proportion. Unless the recipe's width is below 32, they are rounded to a multiple
    of 16, which is fastest on a CPU.
    """
    own = recipe.sl_policy.network.width
    step = 16 if own >= 32 else 1
    return own if filters == 192 else max(round(own * filters / 192 / step), 1) * step


def _network_name(width: int, planes: int) -> str:
    return f"width={width} planes={planes}"


def _accuracy(run: Run, split: Split, symmetries: int) -> float:
    policy = Model(run.folder / OUT / "sl-policy", symmetries=symmetries).evaluator
    with run.positions(split) as positions:
        scores = move_scores(policy, positions.samples(positions.spread(_POSITIONS)))
    return float(scores["top1"].mean())


def _beside(
    title: str, pool: Pool, published: Mapping[str, int], method: str, figures: Sequence[str] = ()
) -> Results:
    first, leads = pool.arms[0].name, {arm.name: pool.lead(arm) for arm in pool.arms}
    rows = [
        {
            "player": arm.name,
            "elo": leads[arm.name],
            "paper": published[arm.name] - published[first],
        }
        | {name: figure(arm, name) for name in figures}
        for arm in pool.arms
    ]
    columns = {"player": Column("Player"), "elo": ELO, "paper": Column("Paper", ELO.format)}
    return Results(
        title,
        columns | {name: FIGURES[name][2] for name in figures},
        rows,
        [describe_lead(name, first, lead) for name, lead in leads.items() if name != first],
        f"{method} {pool.method()}",
        {"Strength": interval_plot(leads, f"Elo above {first}")},
    )
