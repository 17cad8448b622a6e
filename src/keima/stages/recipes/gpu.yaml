# 19x19 on the KGS archives, for one H100 with 16 cores. Only `keima bench --check` has run it.
extends: cpu
sl_policy:
  network: {depth: 15, width: 192, batch_norm: true}
  steps: 240000
  batch_size: 512
  learning_rate: 0.002
  weight_decay: 0.03
  warmup_steps: 1000
  evaluate_every: 10000
  validation_positions: 50000
rollout_policy:
  steps: 16000
  learning_rate: 0.03
rl_policy:
  steps: 150
  batch_size: 2048
  learning_rate: 0.0001
  evaluate_every: 25
  validation_games: 1000
  test_openings: 200
value_games:
  games: 256000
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
policy_value:
  start: scratch
  depth: 12
  width: 96
  steps: 100000
  batch_size: 1024
  learning_rate: 0.0015
  weight_decay: 0.1
  evaluate_every: 5000
  validation_positions: 20000
  test_positions: 50000
search:
  simulations: 400
  leaves_per_batch: 16
tournament:
  players: [policy-value, rvp, vp, rp, v, rl, p]  # the others spend most of their time on rollouts
  openings: 32
  games_per_block: 56
report:
  positions: 10000
  rollouts: 100
resources:
  devices: 1
  loader_workers: 6
cluster:
  sl_policy: {gpus: 1, cpus: 8, memory_gb: 16}
  rl_policy: {gpus: 1, cpus: 8, memory_gb: 16}
  value_games: {gpus: 1, cpus: 16, memory_gb: 40}
  value: {gpus: 1, cpus: 8, memory_gb: 16}
  ownership: {cpus: 16, memory_gb: 16}
  policy_value: {gpus: 1, cpus: 8, memory_gb: 16}
  tournament: {gpus: 1, cpus: 16, memory_gb: 40}
