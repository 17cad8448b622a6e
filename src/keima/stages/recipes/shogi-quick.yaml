# Shogi from nothing, in about half an hour on two cores.
extends: chess-quick
generations: 20
zero:
  game: shogi
  search: {noise_alpha: 0.15}
  self_play: {winning_lead: 3}
  training: {halve_every: 800}
zero_tournament:  # games between weak players are long
  generations: 2
  openings: 8
  games_per_block: 24
