search:
  exploration: 0.9
  lower_bound: 0.6
  score_weight: 0.4
  untried_reduction: 0.2
  virtual_loss: 1
