# AlphaZero (2018) for Go: the same loop with no gate and no symmetries. It has never run.
extends: zero-paper
generations: 700
zero:
  window: 5
  symmetries: false
  search: {simulations: 800, exploration: 1.25, exploration_base: 19652}
  self_play: {games: 200000}
  training:
    steps: 1000
    batch_size: 4096
    learning_rate: 0.02
    drop_at: [100000, 300000, 500000]
  gate: {games: 0}
zero_tournament:
  simulations: 800
