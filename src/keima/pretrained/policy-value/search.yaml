search:
  exploration: 0.9
  virtual_loss: 1
  untried_reduction: 0.2
  score_weight: 0.4
  lower_bound: 0.6
