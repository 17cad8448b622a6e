# The pretrained network learns from your own games, of any board size.
graph: finetune
ingest:
  size: null
  validation_share: 0.02
  test_share: 0.05
policy_value:
  enabled: true
  start: shipped
  depth: 10
  width: 64
  steps: 2000
  batch_size: 128
  learning_rate: 0.0002
  weight_decay: 0.05
  evaluate_every: 250
  validation_positions: 2000
  test_positions: 20000
search:
  simulations: 16
tournament:
  players: [policy-value, start]
  openings: 10
  games_per_block: 10
