# AlphaZero (2018) for shogi: 24M games and 700,000 steps. It has never run.
extends: chess-paper
zero:
  game: shogi
  window: 29
  search: {noise_alpha: 0.15}
  self_play: {games: 34286}
