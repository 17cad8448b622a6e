# `quick`, shrunk until it only shows that every stage runs. It takes games of any size.
extends: quick
project: smoke
ingest:
  size: null
sl_policy:
  network: {depth: 1, width: 16, batch_norm: true, global_pooling: false}
  steps: 60
  batch_size: 64
  learning_rate: 0.008
  weight_decay: 0
  warmup_steps: 5
  evaluate_every: 30
  validation_positions: 200
  test_positions: 1000
rollout_policy:
  steps: 40
  batch_size: 200
  evaluate_every: 20
  mining_positions: 20000
  validation_positions: 200
  test_positions: 1000
rl_policy:
  method: reinforce
  steps: 4
  batch_size: 8
  optimizer: adamw
  schedule: constant
  learning_rate: 0.0005
  sharpness_rate: 0
  evaluate_every: 2
  pool_every: 2
  validation_games: 4
  test_openings: 4
value_games:
  games: 60
  games_per_block: 30
  held_out_every: 6
value:
  steps: 20
  batch_size: 64
  warmup_steps: 5
  evaluate_every: 10
  validation_positions: 4000
  head: pooled
search:
  simulations: 4
tournament:
  reach: 1
  openings: 1
  uct_simulations: 8
  games_per_block: 8
report:
  positions: 100
  rollouts: 2
resources:
  devices: 1
cluster:
  value_games: {shards: 2}
  tournament: {shards: 2}
