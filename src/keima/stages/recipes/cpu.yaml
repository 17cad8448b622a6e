# 19x19 on the KGS archives, in about two hours on two cores.
extends: quick
ingest:
  size: 19
  test_archives: ["*2019_01*"]
  validation_share: 0.01
sl_policy:
  network: {depth: 4, width: 48}
  steps: 20000
  learning_rate: 0.003
  warmup_steps: 100
  evaluate_every: 2000
  validation_positions: 10000
  test_positions: 50000
rollout_policy:
  steps: 6000
  learning_rate: 0.04
  evaluate_every: 1000
  mining_positions: 6000000
  test_positions: 100000
  validation_positions: 20000
rl_policy:
  steps: 60
  batch_size: 32
  learning_rate: 0.0004
  evaluate_every: 30
  validation_games: 40
  test_openings: 250
  gae: {updates: 16, temperature: 1.4, kl_weight: 0.3}
value_games:
  games: 2000
  games_per_block: 100
  latest_random_move: 400
  positions_per_game: 32
value:
  steps: 1200
  learning_rate: 0.002
  validation_positions: 4000
policy_value:
  enabled: true
  start: shipped  # from scratch, it would take many hours to catch up
  depth: 10
  width: 48
  steps: 2000
  batch_size: 128
  learning_rate: 0.0002
  weight_decay: 0.05
  evaluate_every: 500
  validation_positions: 2000
  test_positions: 20000
search:
  simulations: 48
tournament:
  players: [policy-value, rvp, rp, vp, rl, p, rv, v, r, uct]
  openings: 1
  uct_simulations: 96
  games_per_block: 26
report:
  positions: 2000
cluster:
  ingest: {memory_gb: 4}
  sl_policy: {memory_gb: 4}
  rollout_policy: {memory_gb: 4}
  rl_policy: {memory_gb: 4}
  value_games: {memory_gb: 4}
  value: {memory_gb: 4}
  tournament: {memory_gb: 4}
  report: {memory_gb: 4}
