# One round of training for the pretrained policy-value network, with KataGo as its teacher.
# docs/distillation.md has the command, which also sets labels.engine and a new seed.
extends: distil
ingest:
  size: 19
  test_archives: ["*2019_01*"]
  validation_share: 0.01
labels:
  positions: 320000
  other_sizes: [9, 13, 9]
  other_sizes_share: 0.25
  validation_share: 0.0125
  fair_komi_share: 0.9  # in a lopsided game, the teacher's lead depends on the komi by several points
policy_value:
  start: shipped
  steps: 9000
  batch_size: 256
  optimizer: shampoo
  learning_rate: 0.00005  # the pretrained network is well trained, and 0.0003 makes its leads worse
  weight_decay: 0.1
  warmup_steps: 200
  other_sizes_share: 0.25
  evaluate_every: 1500
tournament:
  players: [policy-value, start]
  opening_moves: 4
