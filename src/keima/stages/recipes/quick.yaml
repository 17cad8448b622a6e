# The first run: 9x9 on the starter games, in a few minutes on two cores.
ingest:
  size: 9
  test_share: 0.05
  validation_share: 0.02
sl_policy:
  network: {trunk: residual, depth: 3, width: 32, batch_norm: false, global_pooling: true}
  steps: 2000
  batch_size: 128
  optimizer: muon
  learning_rate: 0.006
  weight_decay: 0.05
  warmup_steps: 30
  schedule: linear
  evaluate_every: 500
  validation_positions: 2000
rollout_policy:
  steps: 600
  batch_size: 500
  learning_rate: 0.1
  evaluate_every: 100
  validation_positions: 4000
rl_policy:
  method: gae
  steps: 160
  batch_size: 64
  optimizer: muon
  learning_rate: 0.0008
  schedule: linear
  evaluate_every: 40
  validation_games: 100
  test_openings: 750
value_games:
  games: 4000
  games_per_block: 250
  latest_random_move: 60
  positions_per_game: 16
  held_out_every: 25
value:
  steps: 900
  batch_size: 128
  optimizer: muon
  learning_rate: 0.004
  warmup_steps: 30
  schedule: linear
  evaluate_every: 300
  validation_positions: 2000
  head: territory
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
  reach: 4
  openings: 4
  uct_simulations: 256
  games_per_block: 52
report:
  positions: 1000
  rollouts: 16
resources:
  devices: auto
cluster:  # small enough for a laptop's cluster of 8 GB
  ingest: {memory_gb: 2}
  sl_policy: {memory_gb: 2}
  rollout_policy: {memory_gb: 2}
  rl_policy: {memory_gb: 2}
  value_games: {memory_gb: 2}
  value: {memory_gb: 2}
  tournament: {memory_gb: 2}
  report: {memory_gb: 2}
