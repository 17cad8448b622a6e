# Change a setting here, by `keima run --set KEY=VALUE` or by `dvc exp run -S`.

# The recipe that these settings started from.
name: "quick"
# The stages: those of the 2016 paper, or generations of self-play.
graph: "alphago"
# Seeds every random choice.
seed: 0
# For self-play and the tournament. Paper: 7.5.
komi: 7.5

ingest:
  # Games on other boards are dropped. null takes the commonest size. Paper: 19.
  size: 9
  # The archives that form the test split, as names or patterns such as `*2019_01*`.
  test_archives: []
  # Games from this date on form the test split.
  test_from: null
  # The share of games to test on, if no archive or date is named. Paper: 1M of 29.4M moves.
  test_share: 0.05
  # The share of games that learning curves are measured on. The paper has no such split.
  validation_share: 0.02
  filters:
    # Of both players, such as "6d". Paper: 6d.
    least_rank: null
    # Earlier games are dropped.
    first_date: null
    # Later games are dropped.
    last_date: null
    # 0 keeps only even games.
    most_handicap: null
    # The least and the most.
    komi: null
    # Shorter games are dropped.
    least_moves: 0
    # Kinds to keep, of points, resignation, draw, time, forfeit and unknown. [] keeps all.
    results: []

sl_policy:
  # Paper: 340M asynchronous steps of 16, which is as many examples.
  steps: 2000
  # Positions in a step, over all ranks. Paper: 16 on each of 50 GPUs.
  batch_size: 128
  # `muon` orthogonalises the updates of convolutions, and is AdamW elsewhere. Paper: sgd.
  optimizer: "muon"
  # Paper: 0.003 for a batch of 16. This is 50 times that, and untested.
  learning_rate: 0.006
  # For `sgd`. Paper: none.
  momentum: 0.0
  # Paper: none.
  weight_decay: 0.05
  # The rate rises from zero over these steps. Paper: none.
  warmup_steps: 30
  # `linear` reaches zero at the last step, so a change of `steps` starts afresh.
  schedule: "linear"
  # Steps, for the `halving` schedule. Paper: 80M steps of 16.
  halve_every: 1600000
  # Steps at which the rate falls to a tenth, whatever the schedule.
  drop_at: []
  # Steps between the points of the learning curve.
  evaluate_every: 500
  # The most positions behind a point of the learning curve.
  validation_positions: 2000
  # The most positions behind the final figures. null takes the whole test split.
  test_positions: null
  # A plug-in that replaces the loss.
  loss: null
  # Those of a plug-in.
  loss_settings: {}
  # With `result`, a move counts +1 if its player won, and -1 if not. Paper: equal.
  weighting: "equal"
  # Or `shipped`, a folder or an MLflow model, whose shape then replaces `network`.
  start: "scratch"
  network:
    # `plain` is the paper's stack of convolutions; `residual` has skips. Or a plug-in.
    trunk: "residual"
    # Those of a plug-in.
    trunk_settings: {}
    # Convolutions in a plain trunk, or blocks of two in a residual one. Paper: 12.
    depth: 3
    # Filters in each convolution. Paper: 192.
    width: 32
    # In a residual trunk. Without it, a CPU trains on more positions in the same time.
    batch_norm: false
    # Every third residual block also sees the whole board's mean and maximum. Paper: false.
    global_pooling: true
    # The network reads the first so many feature planes. Paper: 48.
    planes: 48
    # The paper's feature planes. Or a plug-in, whose planes then replace `planes`.
    encoder: "features"
    # Those of a plug-in.
    encoder_settings: {}

rollout_policy:
  # Paper: 8M positions.
  steps: 600
  # Positions in a step, over all ranks. The paper does not say.
  batch_size: 500
  # Paper: sgd, at a rate that it does not give. AdamW suits features that are rarely seen.
  optimizer: "adamw"
  # The peak rate.
  learning_rate: 0.1
  # For `sgd`. Paper: none.
  momentum: 0.0
  # Paper: none.
  weight_decay: 0.0
  # The rate rises from zero over these steps. Paper: none.
  warmup_steps: 0
  # `linear` reaches zero at the last step, so a change of `steps` starts afresh.
  schedule: "linear"
  # Steps, for the `halving` schedule. Paper: 80M steps of 16.
  halve_every: 1600000
  # Steps at which the rate falls to a tenth, whatever the schedule.
  drop_at: []
  # Steps between the points of the learning curve.
  evaluate_every: 100
  # The most positions behind a point of the learning curve.
  validation_positions: 4000
  # The most positions behind the final figures. null takes the whole test split.
  test_positions: null
  # The most positions whose moves are mined for patterns.
  mining_positions: 8000000
  # A pattern must have been played this often to get a weight.
  least_count: 3
  # Or `shipped`, a folder or an MLflow model, whose patterns are then kept.
  start: "scratch"
  patterns:
    # 3x3 patterns round the move. Paper: 69,338.
    square: 69338
    # 12-point patterns round the last move. Paper: 32,207.
    response: 32207
    # Shapes of the stones just captured. Paper: 8,192.
    nakade: 8192
    # 12-point patterns round the move, for the tree policy. Paper: 32,207.
    diamond: 32207

rl_policy:
  # Iterations. Paper: 10,000.
  steps: 160
  # Games in an iteration, over all ranks. Paper: 128.
  batch_size: 64
  # `muon` orthogonalises the updates of convolutions, and is AdamW elsewhere. Paper: sgd.
  optimizer: "muon"
  # The paper does not give it. This one is untested.
  learning_rate: 0.0008
  # For `sgd`. Paper: none.
  momentum: 0.0
  # Paper: none.
  weight_decay: 0.0
  # The rate rises from zero over these steps. Paper: none.
  warmup_steps: 0
  # `linear` reaches zero at the last step, so a change of `steps` starts afresh.
  schedule: "linear"
  # Steps, for the `halving` schedule. Paper: 80M steps of 16.
  halve_every: 1600000
  # Steps at which the rate falls to a tenth, whatever the schedule.
  drop_at: []
  # Steps between the points of the learning curve.
  evaluate_every: 40
  # `gae` learns from few games; docs/compare.md has all four. Paper: reinforce.
  method: "gae"
  # But in `gae`, a factor on all logits is learnt too, by this share in a step. Paper: 0.
  sharpness_rate: 0.01
  # Clipped sampling: in self-play, probabilities are cut to this and renormalised. Paper: 1.
  probability_cap: 1.0
  # The share of random moves in the games of `q-learning`.
  epsilon: 0.05
  # Steps between additions of the current weights to the opponent pool. Paper: 500.
  pool_every: 40
  # Or `shipped`, a folder or an MLflow model. It is also the first opponent. Paper: sl.
  start: "sl"
  # A value model's folder. It turns `gae` into `reinforce`. Paper: none, then the value net.
  baseline: null
  # Games against SL behind a point of the learning curve.
  validation_games: 100
  # Openings of each final match against SL; each is played with both colours.
  test_openings: 750
  gae:
    # Optimiser steps in an iteration. Each takes a share of its positions.
    updates: 8
    # Of the moves. Only they are trained on, and the others are the policy's top moves.
    sampled_share: 0.3
    # Of the sampled moves.
    temperature: 1.7
    # Lambda. At 0 a move's reward is the critic's next score, and at 1 the final score.
    decay: 0.8
    # Of the divergence from the starting policy. Advantages have a deviation of 1.
    kl_weight: 0.2
    # In the first so many iterations, only the critic learns.
    critic_steps: 3
    # The stored policy's logits are divided by it, so that its sampled games are less noisy.
    final_temperature: 0.5

value_games:
  # Paper: over 30M.
  games: 4000
  # Games played in one batch. A block is the unit of sharding and of resuming.
  games_per_block: 250
  # The random move is one of the first so many. null scales the paper's 450 to the board.
  latest_random_move: 60
  # Others are drawn from those that follow the first, up to the same limit. Paper: 1.
  positions_per_game: 16
  # Of all other moves, so that the `q` player's network has seen bad ones. Paper: 0.
  random_share: 0.0
  # Of every so many games, one goes to the validation split and one to the test split.
  held_out_every: 25

value:
  # Paper: 50M asynchronous steps of 32, which is as many examples.
  steps: 900
  # Positions in a step, over all ranks. Paper: 32 on each of 50 GPUs.
  batch_size: 128
  # `muon` orthogonalises the updates of convolutions, and is AdamW elsewhere. Paper: sgd.
  optimizer: "muon"
  # Paper: 0.003 for a batch of 32. This is 50 times that, and untested.
  learning_rate: 0.004
  # For `sgd`. Paper: none.
  momentum: 0.0
  # Paper: none.
  weight_decay: 0.0
  # The rate rises from zero over these steps. Paper: none.
  warmup_steps: 30
  # `linear` reaches zero at the last step, so a change of `steps` starts afresh.
  schedule: "linear"
  # Steps, for the `halving` schedule. Paper: 80M steps of 16.
  halve_every: 1600000
  # Steps at which the rate falls to a tenth, whatever the schedule.
  drop_at: []
  # Steps between the points of the learning curve.
  evaluate_every: 300
  # The most positions behind a point of the learning curve.
  validation_positions: 2000
  # The most positions behind the final figures. null takes the whole test split.
  test_positions: null
  # A plug-in that replaces the loss.
  loss: null
  # Those of a plug-in.
  loss_settings: {}
  # `pooled` overfits less. `territory` also learns who owns each point. Paper: dense.
  head: "territory"
  # Of that loss, for a `territory` head. The squared error of the value has weight 1.
  ownership_weight: 4.0
  # Or `sl`, for its trunk, or `shipped`, a folder or an MLflow model. Paper: scratch.
  start: "sl"
  # The share of each batch taken from the archives' even games. Paper: 0.
  archive_share: 0.25

ownership:
  # From the last position of each game, to find who owns each point.
  rollouts: 32
  # The archives' games on these boards are ingested and labelled too.
  other_sizes: []

policy_value_games:
  # Self-play games by the policy of `policy_value.start`, which must then name a model.
  games: 0
  # Games played in one batch. A block is the unit of sharding and of resuming.
  games_per_block: 1000
  # The blocks take these boards in turn.
  sizes: [19, 13, 19, 9]
  # Of the games, which then have from two to nine stones.
  handicap_share: 0.3
  # Of the moves that follow the positions trained on. Earlier moves have a temperature of 1.
  temperature: 0.4
  # Of those earlier moves, so that the network also sees what a bad move leads to.
  random_share: 0.02
  # Of every so many games, one goes to the validation split.
  held_out_every: 100

policy_value:
  # Optimiser steps.
  steps: 40000
  # Positions in a step, over all ranks. They are all of one board size.
  batch_size: 1024
  # `muon` orthogonalises the updates of convolutions, and is AdamW elsewhere.
  optimizer: "muon"
  # The peak rate.
  learning_rate: 0.0015
  # For `sgd`. Paper: 0.9.
  momentum: 0.9
  # Times the rate, the share by which each weight shrinks in a step.
  weight_decay: 0.1
  # The rate rises from zero over these steps.
  warmup_steps: 200
  # `linear` reaches zero at the last step, so a change of `steps` starts afresh.
  schedule: "linear"
  # Steps, for the `halving` schedule.
  halve_every: 100000
  # Steps at which the rate falls to a tenth, whatever the schedule.
  drop_at: []
  # Steps between the points of the learning curve.
  evaluate_every: 2000
  # The most positions behind a point of the learning curve.
  validation_positions: 50000
  # The most positions behind the final figures. null takes the whole test split.
  test_positions: null
  # A plug-in that replaces the loss.
  loss: null
  # Those of a plug-in.
  loss_settings: {}
  # Of the winner's cross-entropy. It is small, since the results of games are soon memorised.
  value_weight: 0.08
  # Of the loss on who owns each point, for a `territory` or `score` head.
  ownership_weight: 4.0
  # Of the final score's negative log-likelihood, for a `score` head.
  score_weight: 0.08
  # Also train one network for every board size, komi and handicap. Paper: false.
  enabled: false
  # Or `shipped`, a folder or an MLflow model, whose shape then replaces the next two.
  start: "scratch"
  # Residual blocks of two convolutions.
  depth: 12
  # Filters in each convolution.
  width: 96
  # The share of steps that train on boards other than that of `ingest`.
  other_sizes_share: 0.1
  # The share of a batch from `policy-value-games`, on a board that also has archives.
  self_play_share: 0.25
  td:
    # Positions in a sequence, which may span games. With 1, only a game's end gives labels.
    length: 1
    # Moves from one position of a sequence to the next.
    stride: 9
    # Lambda. At 0 a label is the prediction for the next position, and at 1 the game's end.
    decay: 0.7

search:
  # For each move. The paper gives a time instead: 5 seconds.
  simulations: 64
  # c_puct. Paper: 5.
  exploration: 2.0
  # Lambda: the rollouts' share of a value, for players that have both. Paper: 0.5.
  mixing: 0.5
  # Lost games that stand in for each simulation in flight. Paper: 3.
  virtual_loss: 1
  # Visits that a leaf needs before it gets children. Paper: 40.
  expansion_threshold: 1
  # The network that gives the priors. Paper: sl.
  priors: "sl"
  # Beta: the network's logits are divided by it. Paper: 0.67.
  prior_temperature: 1.0
  # Leaves that `puct` takes from a tree before any is evaluated. The 2017 paper: 8.
  leaves_per_batch: 4
  # `gumbel` halves a sample of moves, and needs few simulations. Paper: puct.
  method: "puct"
  # c_puct grows by ln((1 + visits + base) / base). Paper: null; AlphaZero: 19,652.
  exploration_base: null
  # First-play urgency: an unvisited move is worth 0, or as much as its position.
  untried_value: "parent"
  # From that, times the root of the priors that were tried. Paper: 0; KataGo: 0.2.
  untried_reduction: 0.0
  # The most moves that `gumbel` samples. Its paper: 16.
  considered: 16
  # c_scale: how far `gumbel` trusts values over priors. Its paper: 1.
  value_scale: 1.0

tournament:
  # For each pairing; each is played with both colours.
  openings: 4
  # Seeded random moves that start each game.
  opening_moves: 4
  # For each move of the `uct` player.
  uct_simulations: 256
  # For the `gnugo` player. Paper: 10.
  gnugo_level: 10
  # Games played in one batch. A block is the unit of sharding and of resuming.
  games_per_block: 52
  # Roughly strongest first; plug-ins too. Ratings count from the last. `gnugo` needs GNU Go.
  players: ["rvp", "rp", "vp", "rl", "p", "rv", "v", "r", "uct"]
  # Those of each plug-in, under its name after the colon, and the keys of `distributed`.
  player_settings: {}
  # Each player meets the next so many in the list. null means everyone. Paper: everyone.
  reach: 4

report:
  # The most held-out positions to evaluate for each plot of error by move number.
  positions: 1000
  # Rollouts averaged for each position. Paper: 100.
  rollouts: 16

resources:
  # `auto` takes a GPU if there is one.
  device: "auto"
  # GPUs, or CPU processes, that train a network. `auto` is 1 GPU, or up to 4 processes.
  devices: "auto"
  # `auto` takes bf16 on a GPU that has it, and on a CPU with AMX. Games use int16 if faster.
  precision: "auto"
  # Threads for training, and processes for reading and playing games. null takes every core.
  cores: null
  # Processes that encode each trainer's batches, or threads that play RL's games. For a GPU.
  loader_workers: 0
  # Train SL and value through torch.compile. It is for a GPU, and needs a C compiler.
  compile: false
  # The most training that a kill can lose.
  checkpoint_seconds: 120.0

cluster:
  # Of a failed task. A retry resumes from the last checkpoint.
  retries: 3
  # A TrainJob whose pods are not all running by then is deleted, and its task fails.
  start_minutes: 120.0
  # The names of secrets with a private registry's credentials.
  image_pull_secrets: []
  cpu_nodes:
    # Labels that a node must have, each as KEY=VALUE.
    node_selector: []
    # Taints that a node may have, each as KEY[=VALUE][:EFFECT]. A part left out matches any.
    tolerations: []
  gpu_nodes:
    # Labels that a node must have, each as KEY=VALUE.
    node_selector: []
    # Taints that a node may have, each as KEY[=VALUE][:EFFECT]. A part left out matches any.
    tolerations: ["nvidia.com/gpu"]
  ingest:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
  sl_policy:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
    # Pods that train together, a rank for each GPU. More than one needs Kubeflow Trainer.
    nodes: 1
  rollout_policy:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
  rl_policy:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
    # Pods that train together, a rank for each GPU. More than one needs Kubeflow Trainer.
    nodes: 1
  value_games:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
    # Pods that each play a share of the games.
    shards: 1
  value:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
    # Pods that train together, a rank for each GPU. More than one needs Kubeflow Trainer.
    nodes: 1
  ownership:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
  policy_value_games:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
    # Pods that each play a share of the games.
    shards: 1
  policy_value:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
    # Pods that train together, a rank for each GPU. More than one needs Kubeflow Trainer.
    nodes: 1
  tournament:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
    # Pods that each play a share of the games.
    shards: 1
  report:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
