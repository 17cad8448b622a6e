name: smoke
seed: 0
komi: 7.5
ingest:
  size: null
  test_archives: []
  test_from: null
  test_share: 0.05
  validation_share: 0.02
  filters:
    least_rank: null
    first_date: null
    last_date: null
    most_handicap: null
    komi: null
    least_moves: 0
    results: []
sl_policy:
  steps: 60
  batch_size: 64
  optimizer: muon
  learning_rate: 0.008
  weight_decay: 0.0
  warmup_steps: 5
  schedule: linear
  halve_every: 1600000
  evaluate_every: 30
  validation_positions: 200
  test_positions: 1000
  network: {trunk: residual, depth: 1, width: 16, planes: 48}
rollout_policy:
  steps: 40
  batch_size: 200
  optimizer: adamw
  learning_rate: 0.1
  weight_decay: 0.0
  warmup_steps: 0
  schedule: linear
  halve_every: 1600000
  evaluate_every: 20
  validation_positions: 200
  test_positions: 1000
  mining_positions: 20000
  least_count: 3
  patterns: {square: 69338, response: 32207, nakade: 8192, diamond: 32207}
rl_policy: {steps: 4, batch_size: 8, optimizer: adamw, learning_rate: 0.0005, weight_decay: 0.0, warmup_steps: 0,
  schedule: constant, halve_every: 1600000, evaluate_every: 2, pool_every: 2, baseline: null, validation_games: 4,
  test_openings: 4}
value_games: {games: 60, games_per_block: 30, latest_random_move: 60, positions_per_game: 16, held_out_every: 6}
value: {steps: 20, batch_size: 64, optimizer: muon, learning_rate: 0.004, weight_decay: 0.0, warmup_steps: 5,
  schedule: linear, halve_every: 1600000, evaluate_every: 10, validation_positions: 4000, test_positions: null,
  head: pooled, start: sl, archive_share: 0.25}
search: {simulations: 4, exploration: 2.0, mixing: 0.5, virtual_loss: 1, expansion_threshold: 1, priors: sl,
  prior_temperature: 1.0, leaves_per_batch: 4}
tournament:
  players: [rvp, rp, vp, rl, p, rv, v, r, uct]
  reach: 1
  openings: 1
  opening_moves: 4
  uct_simulations: 8
  gnugo_level: 10
  games_per_block: 8
report: {positions: 100, rollouts: 2}
resources: {device: auto, devices: 1, precision: auto, cores: null, loader_workers: 0, checkpoint_seconds: 120.0}
cluster:
  retries: 3
  ingest: {cpus: 2, memory_gb: 4, gpus: 0}
  sl_policy: {cpus: 2, memory_gb: 4, gpus: 0, nodes: 1}
  rollout_policy: {cpus: 2, memory_gb: 4, gpus: 0}
  rl_policy: {cpus: 2, memory_gb: 4, gpus: 0, nodes: 1}
  value_games: {cpus: 2, memory_gb: 4, gpus: 0, shards: 2}
  value: {cpus: 2, memory_gb: 4, gpus: 0, nodes: 1}
  tournament: {cpus: 2, memory_gb: 4, gpus: 0, shards: 2}
  report: {cpus: 2, memory_gb: 4, gpus: 0}
