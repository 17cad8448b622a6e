"""The stage table: what each stage reads. Every engine's graph is made from it."""

from dataclasses import dataclass, field
from functools import partial

from keima.base.errors import KeimaError
from keima.stages.recipe import Recipe

DATA, OUT, WORK = "data", "out", "work"


@dataclass(frozen=True)
class Stage:
    name: str
    after: tuple[str, ...]
    """The stages whose outputs it reads."""
    settings: tuple[str, ...]
    """The top-level keys of the recipe that it reads, resources aside."""
    folders: dict[str, str] = field(default_factory=dict)
    """Other inputs, by name."""
    trains: bool = False
    """It makes a model and curves, and can run under torchrun."""
    network: bool = False
    """What it trains is a network, and so worth several devices."""
    shards: bool = False

    @property
    def module(self) -> str:
        """Holds the stage's function, `run`."""
        return f"keima.stages.{self.name.replace('-', '_')}"

    @property
    def output(self) -> str:
        return f"{OUT}/{self.name}"

    @property
    def inputs(self) -> dict[str, str]:
        """Folders by name, relative to the workspace."""
        return {name: f"{OUT}/{name}" for name in self.after} | self.folders


def stage_table(recipe: Recipe) -> list[Stage]:
    """In an order that they can run in."""
    baseline = {"baseline": recipe.rl_policy.baseline} if recipe.rl_policy.baseline else {}
    models = ("sl-policy", "rollout-policy", "rl-policy", "value")
    play = ("seed", "komi")
    network = partial(Stage, trains=True, network=True)
    stages = [
        Stage("ingest", (), ("ingest",), {"data": DATA}),
        network("sl-policy", ("ingest",), ("seed", "sl_policy")),
        Stage("rollout-policy", ("ingest",), ("seed", "rollout_policy"), trains=True),
        network("rl-policy", ("sl-policy",), (*play, "rl_policy"), baseline),
        Stage("value-games", ("sl-policy", "rl-policy"), (*play, "value_games"), shards=True),
        network("value", ("ingest", "sl-policy", "value-games"), (*play, "value")),
        Stage("tournament", models, (*play, "search", "tournament"), shards=True),
    ]
    return [*stages, Stage("report", tuple(s.name for s in stages), tuple(recipe.results()))]


def find_stage(recipe: Recipe, name: str) -> Stage:
    stages = {stage.name: stage for stage in stage_table(recipe)}
    if name not in stages:
        raise KeimaError(f"There is no stage {name!r}. The stages are {', '.join(stages)}.")
    return stages[name]
