# 9x9: a network learns from the starter games, and then improves by search and self-play.
extends: zero-quick
generations: 16
zero:
  start: archives
  training: {learning_rate: 0.001, halve_every: 700}
