"""Sentences that say how much strength each stage or generation added over the one before."""

from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from keima.arena.ratings import describe_lead
from keima.arena.standings import Standings

# For each stage, a player that uses its output and one that does not, each with its description.
_STEPS = {
    "Rollout policy": {"r": "Search with its rollouts", "uct": "plain UCT"},
    "SL policy": {"rp": "Search with its priors", "r": "search with the tree policy's"},
    "Value network": {"rvp": "Search with it", "rp": "search without it"},
    "Search": {"rvp": "The full search", "p": "the SL policy alone"},
}
_POLICY_VALUE = {"policy-value": "Search with it", "rvp": "search with the separate networks"}
_MOST_GENERATIONS = 5


def stage_gains(standings: Standings, top_move: Mapping[str, float]) -> dict[str, str]:
    """Return a sentence for each stage that says how much strength it added.

    The keys are the stages' titles. `top_move` holds the metrics of the match between the RL and
    the SL policy in which both always play their most probable move.
    """
    gains = [(stage, _gain(standings, players)) for stage, players in _STEPS.items()]
    gains.insert(2, ("RL policy", _rl_gain(top_move)))
    if any(row.player == "policy-value" for row in standings.rows):
        gains.append(("Policy-value network", _gain(standings, _POLICY_VALUE)))
    return dict(gains)


def generation_gains(standings: Standings) -> dict[str, str]:
    """Return sentences that say how strength grew during self-play, keyed by "Generation N".

    Up to five generations are chosen, evenly spaced among those that were rated. Each is compared
    with the chosen one before it, and the first with the player that is rated 0.
    """
    rated = sorted(int(row.player[4:]) for row in standings.rows if row.player.startswith("gen-"))
    places = np.unique(np.linspace(0, len(rated) - 1, _MOST_GENERATIONS).round().astype(int))
    names = [standings.anchor, *(f"gen-{rated[place]}" for place in places)]
    return {
        later.replace("gen-", "Generation "): describe_lead(
            "It", earlier.replace("gen-", "generation "), standings.lead(later, earlier)
        )
        for earlier, later in pairwise(names)
    }


def _gain(standings: Standings, players: Mapping[str, str]) -> str:
    budgets = {row.player: row.budget for row in standings.rows}
    if missing := players.keys() - budgets.keys():
        return f"Not measured: tournament.players lacks {' and '.join(sorted(missing))}."
    first, second = players
    differ = budgets[first] != budgets[second]
    labels = [
        f"{players[n]} at {budgets[n]}" if differ and budgets[n] else players[n] for n in players
    ]
    return describe_lead(labels[0], labels[1], standings.lead(first, second))


def _rl_gain(match: Mapping[str, float]) -> str:
    verdict = "cannot be told apart from"
    if match["low"] > 0.5 or match["high"] < 0.5:
        verdict = "is stronger than" if match["low"] > 0.5 else "is weaker than"
    score = "it scores {win_rate:.0%} of {games} games ({low:.0%} to {high:.0%})".format(**match)
    return f"Its top move {verdict} the SL policy's: {score}."
