# A small network learns 9x9 from a teacher, which is the pretrained network unless you name another.
graph: distil
ingest:
  size: 9
  validation_share: 0.05
  test_share: 0.05
labels:
  positions: 60000
  other_sizes: []
  validation_share: 0.02
policy_value:
  enabled: true
  depth: 4
  width: 32
  steps: 2000
  batch_size: 128
  learning_rate: 0.003
  weight_decay: 0.05
  warmup_steps: 50
  evaluate_every: 250
  validation_positions: 2000
  test_positions: 20000
  value_weight: 1.0
  ownership_weight: 30.0
  score_weight: 0.1
search:
  simulations: 32
tournament:
  players: [policy-value, uct]
  openings: 10
  opening_moves: 2
  uct_simulations: 1000
  games_per_block: 10
