"""Checks that a player's KEY=VALUE options suit its kind, such as `zero`, and its model."""

from collections.abc import Mapping
from typing import Any

from keima.base.errors import KeimaError
from keima.models.resolve import StoredModel
from keima.players.engine.ray_cluster import check_cluster
from keima.players.engine.settings import SEPARATE_NETWORK_KEYS

_CLUSTER_KEYS = {"cluster", "rollout_workers", "network_workers", "worker_gpus", "in_flight"}
_NETWORK_KEYS = {"devices", "precision", "symmetries", "ensemble"}
_GO_KEYS = {"cluster", "fill_eyes", "mixing", "temperature", "ensemble", "lower_bound"}
_SEARCH_KEYS = {
    *("method", "exploration_base", "untried_value", "untried_reduction", "considered"),
    *("value_scale", "score_weight", "rollout_share", "lower_bound"),
}


def has_fixed_budget(keys: Mapping[str, Any]) -> bool:
    """Return whether a player's KEY=VALUE options fix its number of simulations in advance.

    Gumbel search needs a fixed number. The options must have `sims`, and neither `seconds` nor
    `cluster`.
    """
    return "sims" in keys and not keys.keys() & {"seconds", "cluster"}


def check_keys(kind: str, keys: Mapping[str, Any], has_source: bool) -> None:
    """Raise KeimaError if a KEY=VALUE option in `keys` does not suit this kind of player.

    `kind` is a name such as `alphago` or `uct`. `has_source` says whether the user also named a
    model with `from=`.
    """
    if kind == "uct" and keys.get("uses", "r") != "r":
        raise KeimaError("uct has only rollouts. Leave out uses=, or name alphago.")
    if kind in ("zero", "uniform") and (unused := keys.keys() & SEPARATE_NETWORK_KEYS):
        raise KeimaError(f"{kind} does not use {min(unused)}, which is alphago's. Leave it out.")
    if kind != "zero" and "fill_eyes" in keys:
        raise KeimaError(f"{kind} does not use fill_eyes, which is zero's. Leave it out.")
    if keys.get("method") == "gumbel" and not has_fixed_budget(keys):
        raise KeimaError("method=gumbel needs its budget in advance. Give sims=N and no seconds.")
    if kind in ("policy", "q", "random") and (unused := keys.keys() & _SEARCH_KEYS):
        raise KeimaError(f"{kind} does not search. Leave out {min(unused)}.")
    if has_source and kind in ("uct", "uniform", "random"):
        raise KeimaError(f"{kind} uses no models. Leave out from=.")
    if "engine" in keys:
        _check_engine_keys(kind, {*keys, "from"} if has_source else set(keys))
    elif unused := keys.keys() & _CLUSTER_KEYS:
        if kind not in ("alphago", "zero") or "cluster" not in keys:
            raise KeimaError(f"{min(unused)} is for alphago or zero, with cluster= and no gumbel.")
        check_cluster(keys["cluster"])
    if kind in ("uct", "uniform") and (unused := keys.keys() & {"score_weight", "rollout_share"}):
        raise KeimaError(f"{kind} has no policy-value network. Leave out {min(unused)}.")


def check_keys_suit_model(
    name: str, kind: str, keys: Mapping[str, Any], model: StoredModel
) -> None:
    """Raise KeimaError if a KEY=VALUE option in `keys` does not apply to the player's model."""
    described = model.description
    if kind == "zero" and not model.is_single:
        raise KeimaError(f"{model.name} holds no zero network. Name a workspace with one.")
    if described.game != "go" and (unused := keys.keys() & _GO_KEYS):
        raise KeimaError(f"{min(unused)} is for Go. Leave it out.")
    if "score_weight" in keys and described.head != "score":
        raise KeimaError(f"{name} has no network that predicts the score. Leave out score_weight.")
    if "rollout_share" in keys and not (model.is_single and described.game == "go"):
        raise KeimaError(f"{name} has no policy-value network for Go. Leave out rollout_share.")
    if model.is_single and (unused := keys.keys() & {"prior_temperature", "expansion_threshold"}):
        raise KeimaError(
            f"The search with {model.name} does not use {min(unused)}. "
            "Leave it out, or add uses= for the paper's networks."
        )


def _check_engine_keys(kind: str, keys: set[str]) -> None:
    if kind not in ("alphago", "policy"):
        raise KeimaError(f"{kind} cannot use an engine. Write alphago,engine=COMMAND.")
    if unused := keys & {*SEPARATE_NETWORK_KEYS, *_CLUSTER_KEYS, *_NETWORK_KEYS, "from"}:
        raise KeimaError(f"An engine brings its own network. Leave out {min(unused)}.")
