# 9x9 from nothing, in about 40 minutes of one core.
graph: zero
generations: 60
generations_per_stage: 20
ingest:
  size: 9
  test_share: 0.05
zero_start:
  steps: 1500
  batch_size: 128
  optimizer: muon
  learning_rate: 0.004
  weight_decay: 0.05
  warmup_steps: 30
  schedule: linear
  drop_at: []
  evaluate_every: 250
  value_weight: 0.1
zero:
  size: 9
  window: 8
  network:
    depth: 4
    width: 32
    batch_norm: false
    global_pooling: true
    policy_head: pointwise
    value_head: score
    encoder: features
  search:
    method: gumbel
    simulations: 24
    considered: 8
    exploration: 1.25
    untried_value: parent
    leaves_per_batch: 1
    noise_alpha: 0.15
    fill_eyes: false
  self_play:
    games: 128
    sampled_moves: 6
    fast_simulations: 8
    played_out_share: 0.25
    highest_threshold: -0.7
  training:
    steps: 120
    batch_size: 128
    optimizer: muon
    learning_rate: 0.002
    weight_decay: 0.05
    warmup_steps: 30
    schedule: halving
    halve_every: 2000
    drop_at: []
  gate: {games: 0, opening_moves: 2}
zero_tournament:
  generations: 6
  openings: 6
  simulations: 24
  uct_simulations: 256
  games_per_block: 132
resources:
  devices: auto
