# Shogi from nothing, in about half an hour on two cores.
extends: chess-quick
generations: 20
zero:
  game: shogi
  search: {noise_alpha: 0.15}
  self_play: {winning_lead: 3}
  training: {halve_every: 800}
