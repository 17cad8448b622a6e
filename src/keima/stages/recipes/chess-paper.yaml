# AlphaZero (2018) for chess: 44M games and 700,000 steps. It has never run.
extends: alphazero-paper
zero:
  game: chess
  window: 16
  network: {policy_head: convolutional}
  search: {noise_alpha: 0.3}
  self_play: {games: 62857}
  training: {learning_rate: 0.2}
zero_tournament:
  anchors: [random, uniform]
