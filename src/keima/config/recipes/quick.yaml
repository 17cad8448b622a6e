# The first run: 9x9 on the starter games, in a few minutes on two cores.
ingest:
  size: 9
  test_share: 0.05
  validation_share: 0.02
sl_policy:
  network: {trunk: residual, depth: 3, width: 32}
  steps: 2000
  batch_size: 128
  optimizer: muon
  learning_rate: 0.008
  warmup_steps: 30
  schedule: linear
  evaluate_every: 250
  validation_positions: 2000
rollout_policy:
  steps: 600
  batch_size: 500
  learning_rate: 0.1
  evaluate_every: 100
  validation_positions: 4000
rl_policy:
  steps: 60
  batch_size: 64
  optimizer: adamw
  learning_rate: 0.0005
  evaluate_every: 15
  pool_every: 15
  validation_games: 100
  test_openings: 200
value_games:
  games: 7000
  games_per_block: 250
  latest_random_move: 60
  positions_per_game: 16
  held_out_every: 25
value:
  steps: 1400
  batch_size: 128
  optimizer: muon
  learning_rate: 0.004
  warmup_steps: 30
  schedule: linear
  evaluate_every: 200
  validation_positions: 4000
  head: pooled
  start: sl
  archive_share: 0.25
search:
  simulations: 64
  exploration: 2.0
  virtual_loss: 1
  expansion_threshold: 1
  prior_temperature: 1.0
  leaves_per_batch: 4
tournament:
  openings: 6
  uct_simulations: 256
  games_per_block: 72
report:
  positions: 2000
  rollouts: 16
