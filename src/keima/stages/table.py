"""The table of a run's stages, which says what each stage reads.

Both DVC's and Kubeflow's pipelines are generated from it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from urllib.parse import quote

from keima.base.errors import KeimaError
from keima.base.plugins import locate_plugin
from keima.models.resolve import BEST_FIRST, ONE_NETWORK, PAPER_STAGES, PRETRAINED, SHIPPED, resolve
from keima.networks.model_files import MLFLOW_SCHEMES
from keima.stages.config.plugins import named_plugins
from keima.stages.recipe import Recipe

DATA, OUT, WORK = "data", "out", "work"
PROMOTE = "promote"

_PLAY = ("seed", "komi")
_LOSSES = ("policy_loss", "value_loss")
PACKAGE = "src/keima"  # a workspace links to the package, which holds the pretrained models
FETCHED = "mlflow-models"
"""The folder into which the MLflow models that a run's settings name are downloaded.

Each model has a subfolder, whose name is its percent-encoded URI.
"""


@dataclass(frozen=True)
class Stage:
    name: str
    after: tuple[str, ...]
    """The names of the stages whose outputs this stage reads."""
    settings: tuple[str, ...]
    """The keys of the settings that the stage reads, apart from `resources` and `cluster`."""
    folders: dict[str, str] = field(default_factory=dict)
    """The input folders that are not outputs of other stages, by name."""
    training: str = ""
    """The key of the stage's training settings, such as `sl_policy`, or "" if it trains no model.

    A stage that trains a model can run under torchrun.
    """
    plots: tuple[str, ...] = ()
    """The columns of the stage's learning curves, in `curves.csv`, that DVC plots."""
    shards: bool = False
    generations: range = range(0)
    code: str = ""
    """The stage's module under `keima.stages`, if the module is not named after the stage."""
    game: str = "go"
    """The game, such as `go` or `chess`, whose rules the stage imports when it runs."""
    plugins: tuple[str, ...] = ()
    """The modules from outside Keima that the stage imports when it runs."""

    @property
    def kind(self) -> str:
        """The stage's name, or `zero` if it runs a range of generations, as `zero-1-10` does."""
        return "zero" if self.generations else self.name

    @property
    def work_name(self) -> str:
        """The name for the stage's work folder, which holds its checkpoints.

        A stage that runs generations of self-play is named by its first generation alone, such as
        `zero-11` for `zero-11-15`. Raising `generations` may lengthen the stage, which then reuses
        the folder.
        """
        return f"{self.kind}-{self.generations[0]}" if self.generations else self.name

    @property
    def network(self) -> bool:
        """Whether the stage trains a neural network, and so benefits from several devices."""
        return bool(self.training) and self.name != "rollout-policy"

    @property
    def module(self) -> str:
        """The name of the module that has the stage's `run` function.

        The module may also have a `prepare` function, which builds the stage's caches.
        """
        return f"keima.stages.{self.code or self.name.replace('-', '_')}"

    @property
    def output(self) -> str:
        return f"{OUT}/{self.name}"

    @property
    def inputs(self) -> dict[str, str]:
        """The stage's input folders by name, relative to the workspace."""
        return {name: f"{OUT}/{name}" for name in self.after} | self.folders


def stage_table(recipe: Recipe) -> list[Stage]:
    """Return the recipe's stages, in an order in which they can run."""
    is_zero = recipe.graph == "zero"
    graphs = {"alphago": _alphago, "zero": _zero, "distil": _distil, "finetune": _finetune}
    stages = graphs[recipe.graph](recipe)
    if recipe.promote.model:
        stages.append(_promote(recipe, stages))
    own = "early_passes" if recipe.zero.game == "go" else "draws"
    plots = ("black_win_share", own, "resigned", "false_resignations") if is_zero else ()
    after = tuple(stage.name for stage in stages)
    code = "zero.report" if is_zero else f"{recipe.graph}_report"
    start = _start(recipe.policy_value.start) if recipe.graph == "finetune" else {}
    stages.append(Stage("report", after, tuple(recipe.results()), start, plots=plots, code=code))
    game = recipe.zero.spec.name
    return [replace(stage, game=game, plugins=_plugins(recipe, stage)) for stage in stages]


def _plugins(recipe: Recipe, stage: Stage) -> tuple[str, ...]:
    """Return the modules of the plug-ins that a stage imports.

    A plug-in that is part of a network (its trunk or its input encoder) is imported by every stage
    that runs the network. Any other plug-in, such as a loss, is imported only by the stage whose
    settings name it.
    """
    has_network = stage.name not in ("ingest", "rollout-policy") and not (
        stage.name.startswith(("ownership", "labels", "policy-value"))
    )
    names = [recipe.zero.game] if ":" in recipe.zero.game else []
    for key, name, _ in named_plugins(recipe.section):
        if (
            has_network
            if ".network." in key
            else key.rpartition(".")[0] in (stage.training, stage.name)
        ):
            names.append(locate_plugin(name))
    return tuple(sorted({name.partition(":")[0] for name in names}))


def reads_games(recipe: Recipe) -> bool:
    return stage_table(recipe)[0].name == "ingest"


def find_stage(recipe: Recipe, name: str) -> Stage:
    stages = {stage.name: stage for stage in stage_table(recipe)}
    if name not in stages:
        raise KeimaError(f"There is no stage {name!r}. The stages are {', '.join(stages)}.")
    return stages[name]


def with_dependencies(recipe: Recipe, names: Collection[str]) -> list[str]:
    """Return the names of these stages and of all that they depend on, in running order."""
    stages, wanted = stage_table(recipe), set(names)
    for stage in reversed(stages):
        if stage.name in wanted:
            wanted.update(stage.after)
    return [stage.name for stage in stages if stage.name in wanted]


def promoted_stage(recipe: Recipe) -> Stage:
    """Return the stage whose model the `promote` stage tests against the current champion."""
    return find_stage(recipe, find_stage(recipe, PROMOTE).after[0])


def model_name(recipe: Recipe, stage: Stage) -> str:
    """Return the name of a stage's model in MLflow's registry, or "" if it registers no model."""
    if recipe.promote.model and stage.name == promoted_stage(recipe).name:
        return recipe.promote.model
    return f"{recipe.project}-{stage.kind}" if recipe.project and stage.training else ""


def start_key(stage: Stage) -> str:
    """Return the key of the setting that names a stage's starting model, such as `value.start`."""
    return "zero.start" if stage.kind.startswith("zero") else f"{stage.training}.start"


_INGEST = Stage("ingest", (), ("ingest",), {"data": DATA})


def _start(
    setting: str, parts: Sequence[str] = ONE_NETWORK, size: int | None = None
) -> dict[str, str]:
    """Return {"start": folder} if `setting` names an existing model to train from, and else {}.

    The values `scratch`, `sl` and `archives` name no existing model.
    """
    if setting in ("scratch", "sl", "archives"):
        return {}
    return {"start": _model_folder(setting, parts, size)}


def _model_folder(setting: str, parts: Sequence[str] = ONE_NETWORK, size: int | None = None) -> str:
    """Return the folder, relative to the workspace, of the model that `setting` names.

    `setting` is an MLflow URI, a folder, or `shipped` for a pretrained model. `parts` and the board
    `size` choose among the pretrained models.
    """
    if setting.startswith(MLFLOW_SCHEMES):
        return f"{FETCHED}/{quote(setting, safe='@')}"
    if setting.partition("/")[0] == SHIPPED:
        return f"{PACKAGE}/{resolve(setting, parts, size).folder.relative_to(PRETRAINED.parent)}"
    return setting


def _alphago(recipe: Recipe) -> list[Stage]:
    def trainer(name: str, after: tuple[str, ...], keys: tuple[str, ...], *plots: str) -> Stage:
        section = name.replace("-", "_")
        folders = _start(recipe.section(section).start, [name], recipe.ingest.size)
        if name == "rl-policy" and (baseline := recipe.rl_policy.baseline):
            folders["baseline"] = _model_folder(baseline, ["value"], recipe.ingest.size)
        return Stage(name, after, (*keys, section), folders, training=section, plots=plots)

    models: tuple[str, ...] = ("sl-policy", "rollout-policy", "rl-policy", "value")
    return [
        _INGEST,
        trainer("sl-policy", ("ingest",), ("seed",), "train_top1", "validation_top1"),
        trainer(
            "rollout-policy", ("ingest",), ("seed",), "validation_top1", "validation_tree_top1"
        ),
        trainer("rl-policy", ("sl-policy",), _PLAY, "win_rate_against_sl"),
        Stage("value-games", ("sl-policy", "rl-policy"), (*_PLAY, "value_games"), shards=True),
        trainer(
            "value", ("ingest", "sl-policy", "value-games"), _PLAY, "train_mse", "validation_mse"
        ),
        *(_policy_value(recipe) if recipe.policy_value.enabled else ()),
        _tournament(recipe, models),
    ]


def _tournament(recipe: Recipe, after: tuple[str, ...]) -> Stage:
    players, keys = recipe.tournament.players, (*_PLAY, "search", "tournament")
    after += ("policy-value",) if "policy-value" in players else ()
    start = _start(recipe.policy_value.start) if "start" in players else {}
    return Stage("tournament", after, keys, start, shards=True)


def _promote(recipe: Recipe, stages: Sequence[Stage]) -> Stage:
    """Return the `promote` stage, which tests the run's model against the registered champion.

    The stage's first input is the model to test.
    """
    trainers = {stage.kind: stage for stage in stages if stage.training}
    usual = next(kind for kind in ("policy-value", "zero", "sl-policy") if kind in trainers)
    if (kind := recipe.promote.stage or usual) not in trainers:
        raise KeimaError(f"promote.stage cannot be {kind!r}. Name one of {', '.join(trainers)}.")
    after, start = [trainers[kind].name], {}
    if kind in PAPER_STAGES:  # these play only together, with the tournament's search settings
        after += [name for name in (*PAPER_STAGES, "tournament") if name != kind]
    else:
        start = _start(recipe.section(start_key(trainers[kind])))
    after += ["ingest"] if stages[0].name == "ingest" else []
    return Stage(PROMOTE, tuple(after), (*_PLAY, "promote"), start)


def _policy_value(recipe: Recipe) -> list[Stage]:
    start = _start(recipe.policy_value.start)
    data = [Stage("ownership", ("ingest", "rollout-policy"), ("ingest", "ownership"), {DATA: DATA})]
    if recipe.policy_value_games.games:
        keys = (*_PLAY, "policy_value_games")
        data.append(Stage("policy-value-games", ("rollout-policy",), keys, start, shards=True))
    return [*data, _policy_value_trainer(recipe, data)]


def _policy_value_trainer(recipe: Recipe, data: list[Stage]) -> Stage:
    after, keys = ("ingest", *(stage.name for stage in data)), (*_PLAY, "policy_value")
    plots = ("validation_policy_loss", "train_value_loss", "validation_value_loss")
    start = _start(recipe.policy_value.start)
    return Stage("policy-value", after, keys, start, "policy_value", plots)


def _distil(recipe: Recipe) -> list[Stage]:
    """Return the stages in which a teacher labels positions and a network learns the labels."""
    models = {
        "student": _model_folder(recipe.labels.student),
        "teacher": _model_folder(recipe.labels.teacher, BEST_FIRST),
    }
    labels = Stage("labels", ("ingest",), (*_PLAY, "labels"), models, shards=True)
    trainer = _policy_value_trainer(recipe, [labels])
    return [_INGEST, labels, trainer, _tournament(recipe, ("ingest",))]


def _finetune(recipe: Recipe) -> list[Stage]:
    """Return the stages of fine-tuning, in which one network learns from archived games.

    It learns their moves, and also their results unless it keeps a distilled start's judgement.
    """
    rollouts = _model_folder(SHIPPED, ["rollout-policy"], recipe.ingest.size)
    folders = {DATA: DATA, "rollout-policy": rollouts}
    ownership = Stage("ownership", ("ingest",), ("ingest", "ownership"), folders)
    trainer = _policy_value_trainer(recipe, [ownership])
    return [_INGEST, ownership, trainer, _tournament(recipe, ("ingest",))]


def _zero(recipe: Recipe) -> list[Stage]:
    """Return the stages of AlphaGo Zero's pipeline: self-play, and then a tournament.

    Self-play is a chain of stages, such as `zero-1-10` and `zero-11-20`, each of which runs a range
    of generations. Each one's output holds all that the next one needs.
    """
    stages = []
    if recipe.zero.start == "archives":
        keys = (*_PLAY, "zero.size", "zero.network", "zero.symmetries", "zero_start")
        start = Stage(
            "zero-start", ("ingest",), keys, training="zero_start", plots=_LOSSES, code="zero.start"
        )
        stages += [_INGEST, start]
    everyone = range(1, recipe.generations + 1)
    for first in everyone[:: recipe.generations_per_stage]:
        block = everyone[first - 1 :][: recipe.generations_per_stage]
        stages.append(
            Stage(
                f"zero-{first}-{block[-1]}",
                tuple(stage.name for stage in stages[-1:]),
                (*_PLAY, "zero"),
                _start(recipe.zero.start) if first == 1 else {},
                training="zero.training",
                plots=_LOSSES,
                generations=block,
                code="zero.generations",
            )
        )
    blocks = tuple(stage.name for stage in stages if stage.generations)
    keys = (*_PLAY, "generations", "generations_per_stage", "zero", "zero_tournament")
    return [*stages, Stage("tournament", blocks, keys, shards=True, code="zero.tournament")]
