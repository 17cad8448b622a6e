# Chess from nothing, in about an hour of one core.
graph: zero
generations: 40
generations_per_stage: 20
zero:
  game: chess
  window: 8
  symmetries: false
  network:
    depth: 3
    width: 32
    batch_norm: false
    global_pooling: true
    policy_head: pointwise
    value_head: pooled
    history: 1
  search:
    method: gumbel
    simulations: 32
    considered: 16
    exploration: 1.25
    untried_value: parent
    leaves_per_batch: 1
    noise_alpha: 0.3
  self_play:
    games: 256
    sampled_moves: 4
    fast_simulations: 8
    played_out_share: 1
    move_cap: 40
    winning_lead: 2
    few_pieces_share: 0.7
  training:
    steps: 100
    batch_size: 128
    optimizer: muon
    learning_rate: 0.002
    weight_decay: 0.05
    warmup_steps: 30
    schedule: halving
    halve_every: 1600
    drop_at: []
  gate: {games: 0, opening_moves: 4}
zero_tournament:
  generations: 4
  openings: 10
  anchors: [uniform]
  simulations: 32
  games_per_block: 90
resources:
  devices: auto
