# A game with a known answer: Black opens in the centre and takes all 25 points, as this komi demands.
extends: zero-quick
komi: 24.5
generations: 30
generations_per_stage: 30
zero:
  size: 5
  network: {depth: 2, value_head: territory, encoder: history}
  self_play: {sampled_moves: 2, played_out_share: 1}
  training: {steps: 60, halve_every: 800}
zero_tournament:
  opening_moves: 0
  openings: 4
