# 9x9: a network learns from the starter games, and then improves by search and self-play.
extends: zero-quick
generations: 30
generations_per_stage: 30
zero:
  start: archives
  training: {learning_rate: 0.001, halve_every: 1200}
