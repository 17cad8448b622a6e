# 19x19 on the KGS archives, in a night on one GPU. It has never run: the budgets are estimates.
extends: cpu
sl_policy:
  network: {depth: 10, width: 128, batch_norm: true}
  steps: 120000
  batch_size: 512
  learning_rate: 0.002
  weight_decay: 0.03
  warmup_steps: 1000
  evaluate_every: 5000
  validation_positions: 50000
rollout_policy:
  steps: 16000
  learning_rate: 0.03
rl_policy:
  steps: 500
  batch_size: 128
  learning_rate: 0.00005
  sharpness_rate: 0
  evaluate_every: 50
  pool_every: 50
  validation_games: 200
  test_openings: 200
value_games:
  games: 200000
  games_per_block: 1000
  latest_random_move: null
  positions_per_game: 16
  held_out_every: 100
value:
  steps: 30000
  batch_size: 512
  learning_rate: 0.001
  warmup_steps: 500
  evaluate_every: 2000
  validation_positions: 20000
  archive_share: 0.25
search:
  simulations: 400
  leaves_per_batch: 8
tournament:
  openings: 8
  uct_simulations: 1000
  games_per_block: 52
report:
  positions: 10000
  rollouts: 100
resources:
  devices: 1
  loader_workers: 3
cluster:
  sl_policy: {gpus: 1, cpus: 4, memory_gb: 16}
  rl_policy: {gpus: 1, cpus: 4, memory_gb: 16}
  value_games: {gpus: 1, cpus: 4, memory_gb: 16}
  value: {gpus: 1, cpus: 4, memory_gb: 16}
  tournament: {gpus: 1, cpus: 4, memory_gb: 16}
