"""Estimates of how large a run's networks, games and searches will be, from its settings alone.

The game lengths here were measured with the pretrained models. docs/planning.md lists them.
"""

import math
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from keima.arena.schedule import neighbours
from keima.arena.settings import PoolSettings
from keima.base.files import read_json
from keima.data.archives import find_sources
from keima.data.starter import STARTER_SIZE, starter_archive
from keima.networks.model_files import Description
from keima.networks.networks import Network, PolicyNetwork, ValueNetwork
from keima.networks.settings import ZeroArchitecture
from keima.networks.zero import ZeroNetwork
from keima.stages.recipe import Recipe
from keima.stages.table import DATA, OUT, Stage
from keima.stages.zero.networks import new_network

_NETWORKS = {"policy": PolicyNetwork, "value": ValueNetwork, "zero": ZeroNetwork}
_PAPERS_POSITIONS = 29_400_000
_MOVES, _LEGAL_MOVES = {"chess": 120, "shogi": 140}, {"chess": 30, "shogi": 70}


def build_network(description: Description) -> Network:
    """Return a network of this description, with random weights."""
    return _NETWORKS[description.kind](description)


@dataclass(frozen=True)
class Shape:
    """The size and cost of a network, found without allocating its weights."""

    description: Description
    parameters: int
    activations: int
    """The number of values that the layers output for one position."""
    operations: int
    """The FLOPs of a forward pass for one position. Training takes three times as many."""

    @staticmethod
    @cache
    def of(description: Description) -> "Shape":
        with torch.device("meta"):
            network, outputs = build_network(description).eval(), []
            planes = torch.empty(1, network.architecture.planes, *[description.size] * 2)
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.register_forward_hook(lambda _, __, output: outputs.append(output.numel()))
        with FlopCounterMode(display=False) as counter:
            network(planes)
        parameters = sum(weights.numel() for weights in network.parameters())
        return Shape(description, parameters, sum(outputs), counter.get_total_flops())


@dataclass(frozen=True)
class Sizes:
    """Estimates of a run's amounts of work, such as its network sizes and numbers of games.

    They are worked out from the run's settings and from the file sizes of its game archives.
    """

    recipe: Recipe
    board: int
    archive_bytes: float
    archive_positions: float

    @classmethod
    def of(cls, recipe: Recipe, root: Path | None = None) -> Self:
        """Return the estimates for a recipe, using any game archives in the workspace `root`.

        Without archives, a 9x9 recipe is assumed to read the starter games that come with Keima,
        and any other recipe to read the 29.4 million positions of the 2016 AlphaGo paper.
        """
        board = recipe.ingest.size or STARTER_SIZE
        if root and (root / DATA).is_dir():
            files = [source.path for source in find_sources([root / DATA])]
        else:
            files = [starter_archive()] if board == STARTER_SIZE else []
        size = sum(file.stat().st_size for file in files) or 2 * _PAPERS_POSITIONS
        plain = sum(f.stat().st_size for f in files if f.suffix.lower() in (".sgf", ".tar"))
        positions = (size - plain) / 2 + plain / 7
        if root and (metrics := root / OUT / "ingest/metrics.json").exists():
            board = recipe.ingest.size or read_json(metrics)["size"]
        if recipe.graph == "zero":
            board = recipe.zero.board
        return cls(recipe, board, size, positions)

    @cached_property
    def networks(self) -> dict[str, Shape]:
        """The size and cost of each network of the run, by kind: `policy`, `value` or `zero`.

        A `zero` network has both a policy and a value head. The sizes come from the recipe's
        settings, even if training will start from an existing model with another architecture.
        """
        recipe, own = self.recipe, self.recipe.policy_value
        with torch.device("meta"):
            if recipe.graph == "zero":
                return {"zero": Shape.of(new_network(recipe).description)}
            policy = PolicyNetwork.new(recipe.sl_policy.network, self.board)
            value = ValueNetwork.shaped_like(policy, recipe.value.head, recipe.komi)
            architecture = ZeroArchitecture.for_any_board(own.depth, own.width)
            both = ZeroNetwork.new(architecture, self.board, 0, 0)
        return {each.description.kind: Shape.of(each.description) for each in (policy, value, both)}

    def trained_by(self, stage: Stage) -> Shape:
        """Return the size and cost of the network that a stage trains.

        For a stage that trains none, it is the main network that the stage plays games with.
        """
        if self.recipe.graph != "alphago" or stage.name.startswith("policy-value"):
            return self.networks["zero"]
        return self.networks["value" if stage.name == "value" else "policy"]

    @property
    def game_length(self) -> float:
        """The number of moves in a game that is played to its end."""
        return _MOVES.get(self.recipe.zero.game, 1.2 * self.board**2)

    @property
    def self_play_length(self) -> float:
        """The mean number of moves in an AlphaGo Zero self-play game, allowing for resignations."""
        settings = self.recipe.zero.self_play
        before_resigning = 0.6 + 0.4 * settings.played_out_share
        return min(1.2 * self.game_length * before_resigning, settings.move_cap or math.inf)

    @property
    def legal_moves(self) -> float:
        """The number of legal moves early in a game, when search trees are largest."""
        return _LEGAL_MOVES.get(self.recipe.zero.game, 0.9 * self.board**2)

    @property
    def target_moves(self) -> float:
        """The typical number of moves whose probabilities self-play stores as one policy target."""
        search = self.recipe.zero.search
        if self.recipe.zero.game != "go":
            return self.legal_moves
        listed = 2.2 * math.sqrt(search.simulations) if search.method == "puct" else 30
        return min(listed, 0.45 * self.legal_moves)

    @property
    def pool(self) -> PoolSettings:
        """The settings of the recipe's tournament."""
        is_zero = self.recipe.graph == "zero"
        return self.recipe.zero_tournament if is_zero else self.recipe.tournament

    @property
    def players(self) -> tuple[str, ...]:
        """The names of the tournament's players.

        For an AlphaGo Zero run, these are only the fixed opponents, such as `random`, and not the
        networks that self-play trained.
        """
        is_zero = self.recipe.graph == "zero"
        return self.recipe.zero_tournament.anchors if is_zero else self.recipe.tournament.players

    @property
    def tournament_games(self) -> int:
        if self.recipe.graph != "zero":
            pairings = len(neighbours(self.players, self.recipe.tournament.reach))
        else:  # each generation meets its neighbours and every anchor
            settings = self.recipe.zero_tournament
            rated = ["zero"] * min(settings.generations, self.recipe.generations)
            pairings = len(neighbours(rated, settings.reach))
            pairings += (len(rated) + 1) * len(self.players) - 1
        return 2 * pairings * self.pool.openings

    @property
    def tournament_simulations(self) -> int:
        """The simulations for each move in the tournament. The `uct` player has its own number."""
        if self.recipe.graph == "zero":
            return self.recipe.zero_tournament.simulations
        return self.recipe.search.simulations

    @property
    def leaves_per_generation(self) -> float:
        """The number of positions that networks evaluate in one generation of AlphaGo Zero.

        A generation is one round of self-play and training. The count includes the match in which
        the new network plays the best one so far.
        """
        zero, play = self.recipe.zero, self.recipe.zero.self_play
        full, simulations = play.full_search_share, zero.search.simulations
        per_move = full * simulations + (1 - full) * play.fast_simulations
        gate = zero.gate.games * self.game_length * simulations
        return play.games * self.self_play_length * per_move + gate

    def blocks(self, stage: Stage) -> tuple[int, int]:
        """Return the number of games that a stage plays, and the number played together in a batch.

        For AlphaGo Zero's self-play, the first number is for one generation. For the `labels`
        stage, both numbers count positions instead of games.
        """
        if stage.name == "tournament":
            return self.tournament_games, self.pool.games_per_block
        if stage.name == "labels":
            return self.recipe.labels.positions, self.recipe.labels.positions_per_block
        key = "zero.self_play" if stage.generations else stage.name.replace("-", "_")
        return self.recipe.section(key).games, self.recipe.section(key).games_per_block

    def split(self, name: str, stage: str) -> float:
        """Return the number of positions in the `validation` or `test` split that a stage reads."""
        if stage == "value":
            games = self.recipe.value_games
            return games.games * games.positions_per_game / games.held_out_every
        return float(self.recipe.section(f"ingest.{name}_share") * self.archive_positions)
