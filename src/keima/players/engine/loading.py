"""Loading the networks and the rollout policy that a search of Go uses."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from keima.go import MAX_SIZE
from keima.models.loading import Placement, load_evaluator, load_rollout
from keima.models.resolve import shipped_models
from keima.networks.evaluator import Evaluator
from keima.networks.inference import averaged
from keima.networks.model_files import DESCRIPTION, check_model, describe
from keima.players.engine.analysis_engine import shared_engine
from keima.players.engine.loaded_models import LoadedModels
from keima.players.engine.settings import EngineSettings
from keima.search.interface import Evaluators


def load_go_models(folder: Path, settings: EngineSettings) -> LoadedModels:
    """Load the models in `folder` for a search of Go.

    The folder holds either one policy-value network, or the 2016 paper's separate networks and
    rollout policy, each in a subfolder.
    """
    if (folder / DESCRIPTION).exists():
        return _load_joint(folder, settings)
    return _load_separate(folder, settings)


def load_engine(command: str, patience: float) -> LoadedModels:
    """Return the models for a search whose positions an external engine, such as KataGo, evaluates.

    `command` runs the engine, and `patience` is the timeout for each answer, in seconds. Keima's
    pretrained rollout policy is loaded too, to find dead stones.
    """
    engine = shared_engine(command, patience)
    rollout = load_rollout(shipped_models(MAX_SIZE) / "rollout-policy")
    return LoadedModels(rollout, [Evaluators.of(engine)], predicts_score=True)


def load_for_play(folder: Path, settings: EngineSettings) -> Evaluator[Any]:
    """Load the network in `folder` as an evaluator. `settings.devices` must name one device."""
    placement = Placement(settings.devices, settings.threads, settings.precision)
    if settings.ensemble > 1:
        return averaged(load_evaluator(folder, placement, settings.ensemble, settings.fill_eyes))
    return load_evaluator(folder, placement, settings.symmetries, settings.fill_eyes)


def _load_separate(out: Path, settings: EngineSettings) -> LoadedModels:
    rollout, size = load_rollout(out / "rollout-policy"), describe(out / "rollout-policy").size
    if settings.uses == "r":
        return LoadedModels(rollout)

    # The networks get one thread fewer than the search, which leaves one for the rollouts.
    settings = settings.model_copy(update={"threads": max(settings.threads - 1, 1)})

    def load(stage: str, kind: str, own: EngineSettings) -> Evaluator[Any] | None:
        if kind[0] not in settings.uses:
            return None
        check_model(out / stage, kind, size)
        return load_for_play(out / stage, own)

    devices = [
        Evaluators(load(f"{settings.priors}-policy", "policy", own), load("value", "value", own))
        for own in _on_each_device(settings)
    ]
    komi = describe(out / "value").komi if "v" in settings.uses else None
    return LoadedModels(rollout, devices, size, komi)


def _load_joint(model: Path, settings: EngineSettings) -> LoadedModels:
    """Load a policy-value network for Go, with the pretrained rollout policy.

    The rollout policy is used to find dead stones. The search itself plays rollouts only if the
    `rollout_share` setting is above 0.
    """
    description = describe(model)
    devices = [Evaluators.of(load_for_play(model, own)) for own in _on_each_device(settings)]
    rollout = load_rollout(shipped_models(description.size) / "rollout-policy")
    models = LoadedModels(rollout, devices, predicts_score=description.head == "score")
    if description.fits_any_board:
        return models
    return replace(models, size=description.size, value_komi=description.komi)


def _on_each_device(settings: EngineSettings) -> list[EngineSettings]:
    return [settings.model_copy(update={"devices": name}) for name in settings.devices.split("+")]
