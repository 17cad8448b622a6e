"""How large a recipe's networks, games and searches are, before any of them exists.

The shares and lengths here were measured with the pretrained models. docs/planning.md lists them.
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
_PIECE_GAMES = {"chess": (120, 30), "shogi": (140, 70)}  # moves in a game, and legal ones


@dataclass(frozen=True)
class Shape:
    """A network without its weights."""

    description: Description
    parameters: int
    layers: int
    activations: int
    """Outputs of its layers, for a position."""
    operations: int
    """Of a forward pass, for a position. Training takes three times as many."""

    def build(self) -> Network:
        return _NETWORKS[self.description.kind](self.description)

    @staticmethod
    @cache
    def of(description: Description) -> "Shape":
        with torch.device("meta"):
            network, outputs = _NETWORKS[description.kind](description).eval(), []
            planes = torch.empty(1, network.architecture.planes, *[description.size] * 2)
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.register_forward_hook(lambda _, __, output: outputs.append(output.numel()))
        with FlopCounterMode(display=False) as counter:
            network(planes)
        parameters = sum(weights.numel() for weights in network.parameters())
        return Shape(description, parameters, len(outputs), sum(outputs), counter.get_total_flops())


@dataclass(frozen=True)
class Sizes:
    recipe: Recipe
    board: int
    archive_bytes: float
    archive_positions: float

    @classmethod
    def of(cls, recipe: Recipe, root: Path | None = None) -> Self:
        """Without a workspace's games, it takes the starter games, or as many as the paper had."""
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
    def policy(self) -> Shape:
        with torch.device("meta"):
            policy = PolicyNetwork.new(self.recipe.sl_policy.network, self.board)
        return Shape.of(policy.description)

    @cached_property
    def value(self) -> Shape:
        with torch.device("meta"):
            policy = PolicyNetwork(self.policy.description)
            value = ValueNetwork.shaped_like(policy, self.recipe.value.head, self.recipe.komi)
        return Shape.of(value.description)

    @cached_property
    def zero(self) -> Shape:
        with torch.device("meta"):
            return Shape.of(new_network(self.recipe).description)

    @cached_property
    def policy_value(self) -> Shape:
        """By the recipe's depth and width, even if it starts from a model."""
        settings = self.recipe.policy_value
        shape = ZeroArchitecture.for_any_board(settings.depth, settings.width)
        with torch.device("meta"):
            return Shape.of(ZeroNetwork.new(shape, self.board, 0, 0).description)

    def trained_by(self, stage: Stage) -> Shape:
        if stage.name.startswith("policy-value") or self.recipe.graph == "distil":
            return self.policy_value
        if self.recipe.graph == "zero":
            return self.zero
        return self.value if stage.name == "value" else self.policy

    @property
    def game(self) -> str:
        return self.recipe.zero.game

    @property
    def _others(self) -> tuple[int, int]:
        return _PIECE_GAMES.get(self.game, (self.board**2, self.board**2))

    @property
    def game_length(self) -> float:
        """Of a game that is played to its end."""
        return 1.2 * self.board**2 if self.game == "go" else self._others[0]

    @property
    def self_play_length(self) -> float:
        settings = self.recipe.zero.self_play
        before_resigning = 0.6 + 0.4 * settings.played_out_share
        return min(1.2 * self.game_length * before_resigning, settings.move_cap or math.inf)

    @property
    def legal_moves(self) -> float:
        """Early in a game, when trees are largest."""
        return 0.9 * self.board**2 if self.game == "go" else self._others[1]

    @property
    def target_moves(self) -> float:
        """Those that a stored search target lists."""
        search = self.recipe.zero.search
        if self.game != "go":
            return self.legal_moves
        listed = 2.2 * math.sqrt(search.simulations) if search.method == "puct" else 30
        return min(listed, 0.45 * self.legal_moves)

    @cached_property
    def pairings(self) -> list[tuple[str, str]]:
        """Of the tournament. Every generation goes by the name `zero`."""
        if self.recipe.graph != "zero":
            return neighbours(self.recipe.tournament.players, self.recipe.tournament.reach)
        settings = self.recipe.zero_tournament
        rated = ["zero"] * min(settings.generations, self.recipe.generations)
        pairings = neighbours(rated, settings.reach) + neighbours(settings.anchors, 1)
        return pairings + [(name, anchor) for name in rated for anchor in settings.anchors]

    @property
    def pool(self) -> PoolSettings:
        is_zero = self.recipe.graph == "zero"
        return self.recipe.zero_tournament if is_zero else self.recipe.tournament

    @property
    def tournament_games(self) -> int:
        return 2 * len(self.pairings) * self.pool.openings

    def share_of_moves(self, player: str) -> float:
        """In the tournament."""
        return sum(pairing.count(player) for pairing in self.pairings) / (2 * len(self.pairings))


def expanded_share(expansion_threshold: int) -> float:
    """Of a search's simulations, those that give a leaf its children."""
    return 0.74 / (1 + expansion_threshold)


def valued_share(expansion_threshold: int) -> float:
    """Likewise, those that reach a new leaf, which the value network is asked about."""
    return math.pow(1 + expansion_threshold, -0.62)
