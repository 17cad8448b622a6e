# 19x19 on the KGS archives, with batches and games enough to fill 50 GPUs. It has never run.
extends: gpu
sl_policy:
  network: {depth: 20, width: 256}
  steps: 25000
  batch_size: 16000
  learning_rate: 0.004
  evaluate_every: 1000
rl_policy:
  steps: 300
  batch_size: 25600
  evaluate_every: 30
  validation_games: 5000
value_games:
  games: 8000000
  positions_per_game: 8
  held_out_every: 400
value:
  steps: 16000
  batch_size: 16000
  learning_rate: 0.002
  evaluate_every: 1000
  validation_positions: 100000
  archive_share: 0.05
policy_value:
  depth: 20
  width: 192
  steps: 12000
  batch_size: 16000
  learning_rate: 0.003
  evaluate_every: 1000
search:
  simulations: 800
tournament:
  openings: 400
  games_per_block: 28
resources:
  loader_workers: 4
  checkpoint_seconds: 300
cluster:
  ingest: {cpus: 8}
  sl_policy: {nodes: 25, gpus: 2, cpus: 16, memory_gb: 24}
  rollout_policy: {cpus: 4, memory_gb: 8}
  rl_policy: {nodes: 25, gpus: 2, cpus: 16, memory_gb: 24}
  value_games: {shards: 50, gpus: 1, cpus: 8, memory_gb: 24}
  value: {nodes: 25, gpus: 2, cpus: 16, memory_gb: 32}
  policy_value: {nodes: 25, gpus: 2, cpus: 16, memory_gb: 32}
  tournament: {shards: 50, gpus: 1, cpus: 16, memory_gb: 48}
  report: {cpus: 8, memory_gb: 8}
