# `zero-quick`, shrunk until it only shows that every stage runs, with the paper's search and gate.
extends: zero-quick
project: smoke
generations: 3
generations_per_stage: 2
komi: 0.5
zero_start: {steps: 20, batch_size: 32, evaluate_every: 10, test_positions: 200}
zero:
  size: 5
  window: 2
  network: {depth: 1, width: 16, value_head: territory, encoder: history}
  search: {method: puct, simulations: 8, leaves_per_batch: 4}
  self_play: {games: 16, games_per_block: 8}
  training: {steps: 10, batch_size: 32, warmup_steps: 0}
  gate: {games: 4}
zero_tournament:
  generations: 2
  openings: 1
  opening_moves: 2
  simulations: 4
  uct_simulations: 8
  games_per_block: 6
resources:
  devices: 1
