# Change a setting here, by `keima run --set KEY=VALUE` or by `dvc exp run -S`.

# The recipe that these settings started from.
name: "quick"
# Each trainer registers its model in MLflow as PROJECT-STAGE. null registers none.
project: "keima"
# The stages: the 2016 paper's, self-play, or one network taught by a teacher or by games.
graph: "alphago"
# The seed of every random choice.
seed: 0
# The komi of self-play and tournament games. Paper: 7.5.
komi: 7.5

ingest:
  # The board size of the games to keep. null takes the commonest size. Paper: 19.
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
    # The lowest rank that either player may have, such as "6d". Paper: 6d.
    least_rank: null
    # Games played before this date are dropped.
    first_date: null
    # Games played after this date are dropped.
    last_date: null
    # Games with more handicap stones than this are dropped. 0 keeps only even games.
    most_handicap: null
    # The lowest and the highest komi of the games to keep.
    komi: null
    # Games with fewer moves than this are dropped.
    least_moves: 0
    # The results to keep: points, resignation, draw, time, forfeit or unknown. [] keeps all.
    results: []
    # Games of these accounts are dropped. Each is a name, or a pattern such as "HiraBot*".
    exclude_accounts: []
    # The most games to keep of one account. Those that are read first are kept.
    most_games_per_account: null

sl_policy:
  # The number of steps. Paper: 340M asynchronous steps of 16, which is as many examples.
  steps: 2000
  # The number of positions in a step, summed over all ranks. Paper: 16 on each of 50 GPUs.
  batch_size: 128
  # `muon` orthogonalises the updates of convolutions, and is AdamW elsewhere. Paper: sgd.
  optimizer: "muon"
  # The peak learning rate. Paper: 0.003 for a batch of 16. The default, 50x, is untested.
  learning_rate: 0.006
  # The momentum of the `sgd` optimiser. Paper: none.
  momentum: 0.0
  # The optimiser's weight decay. Paper: none.
  weight_decay: 0.05
  # The number of steps over which the learning rate rises from zero. Paper: none.
  warmup_steps: 30
  # The learning rate schedule. `linear` ends at zero, so changing `steps` restarts training.
  schedule: "linear"
  # The number of steps between halvings in the `halving` schedule. Paper: 80M steps of 16.
  halve_every: 1600000
  # The steps at which the learning rate is divided by 10, whatever the schedule.
  drop_at: []
  # The number of steps between the points of the learning curve.
  evaluate_every: 500
  # The maximum number of positions evaluated for each point of the learning curve.
  validation_positions: 2000
  # The maximum number of positions for the final metrics. null uses the whole test split.
  test_positions: null
  # A plug-in that replaces the loss.
  loss: null
  # The settings of the loss plug-in.
  loss_settings: {}
  # How moves are weighted. `result` gives +1 to a winner's, -1 to a loser's. Paper: equal.
  weighting: "equal"
  # Start from `scratch`, or a model (`shipped`, folder, MLflow URI) that replaces `network`.
  start: "scratch"
  network:
    # The trunk: `plain` (the paper's stack of convolutions), `residual` or a plug-in.
    trunk: "residual"
    # The settings of the trunk, if it is a plug-in.
    trunk_settings: {}
    # The number of convolutions in a plain trunk, or blocks of two in a residual. Paper: 12.
    depth: 3
    # The number of filters in each convolution. Paper: 192.
    width: 32
    # Whether a residual trunk uses batch norm. A CPU trains faster without it.
    batch_norm: false
    # Whether every third residual block sees the board's mean and maximum. Paper: false.
    global_pooling: true
    # The number of feature planes that the network reads, from the first. Paper: 48.
    planes: 48
    # The input: `features` (the paper's planes), or a plug-in, which overrides `planes`.
    encoder: "features"
    # The settings of the encoder, if it is a plug-in.
    encoder_settings: {}

rollout_policy:
  # The number of optimiser steps. Paper: 8M positions.
  steps: 600
  # The number of positions in a step, summed over all ranks. The paper does not give it.
  batch_size: 500
  # The optimiser. AdamW suits rarely seen features. Paper: sgd, at an unstated rate.
  optimizer: "adamw"
  # The peak learning rate.
  learning_rate: 0.1
  # The momentum of the `sgd` optimiser. Paper: none.
  momentum: 0.0
  # The optimiser's weight decay. Paper: none.
  weight_decay: 0.0
  # The number of steps over which the learning rate rises from zero. Paper: none.
  warmup_steps: 0
  # The learning rate schedule. `linear` ends at zero, so changing `steps` restarts training.
  schedule: "linear"
  # The number of steps between halvings in the `halving` schedule. Paper: 80M steps of 16.
  halve_every: 1600000
  # The steps at which the learning rate is divided by 10, whatever the schedule.
  drop_at: []
  # The number of steps between the points of the learning curve.
  evaluate_every: 100
  # The maximum number of positions evaluated for each point of the learning curve.
  validation_positions: 4000
  # The maximum number of positions for the final metrics. null uses the whole test split.
  test_positions: null
  # The maximum number of positions whose moves are mined for patterns.
  mining_positions: 8000000
  # A pattern must have been played this often to get a weight.
  least_count: 3
  # Start from `scratch`, or a model (`shipped`, folder, MLflow URI) whose patterns are kept.
  start: "scratch"
  patterns:
    # The maximum number of 3x3 patterns around the move. Paper: 69,338.
    square: 69338
    # The maximum number of 12-point patterns around the previous move. Paper: 32,207.
    response: 32207
    # The maximum number of shapes of just-captured stones. Paper: 8,192.
    nakade: 8192
    # The maximum number of 12-point patterns around the move (tree policy). Paper: 32,207.
    diamond: 32207

rl_policy:
  # The number of iterations. Paper: 10,000.
  steps: 160
  # The number of games in an iteration, summed over all ranks. Paper: 128.
  batch_size: 64
  # `muon` orthogonalises the updates of convolutions, and is AdamW elsewhere. Paper: sgd.
  optimizer: "muon"
  # The peak learning rate. The paper does not give it, and the default is untested.
  learning_rate: 0.0008
  # The momentum of the `sgd` optimiser. Paper: none.
  momentum: 0.0
  # The optimiser's weight decay. Paper: none.
  weight_decay: 0.0
  # The number of steps over which the learning rate rises from zero. Paper: none.
  warmup_steps: 0
  # The learning rate schedule. `linear` ends at zero, so changing `steps` restarts training.
  schedule: "linear"
  # The number of steps between halvings in the `halving` schedule. Paper: 80M steps of 16.
  halve_every: 1600000
  # The steps at which the learning rate is divided by 10, whatever the schedule.
  drop_at: []
  # The number of steps between the points of the learning curve.
  evaluate_every: 40
  # The RL method; see docs/compare.md. `gae` learns from few games. Paper: reinforce.
  method: "gae"
  # The learning rate of a single scale on all logits. `gae` has none. Paper: 0.
  sharpness_rate: 0.0
  # In self-play, move probabilities are clipped to this and renormalised. Paper: 1.
  probability_cap: 1.0
  # The share of random moves in the games of `q-learning`.
  epsilon: 0.05
  # The steps between adding the weights to the opponent pool. `gae` has no pool. Paper: 500.
  pool_every: 500
  # The initial policy and opponent: `sl`, `shipped`, a folder or an MLflow URI. Paper: sl.
  start: "sl"
  # A value model's folder, as the baseline of `reinforce`. Paper: none, then the value net.
  baseline: null
  # The number of games against the SL policy for each point of the learning curve.
  validation_games: 100
  # The number of openings in each final match against SL. Each is played with both colours.
  test_openings: 750
  gae:
    # The number of optimiser steps in an iteration. They divide its positions between them.
    updates: 8
    # The share of moves that are sampled and trained on. The rest are the policy's top moves.
    sampled_share: 0.3
    # The softmax temperature of the sampled moves.
    temperature: 1.7
    # GAE's lambda. A move's reward is the critic's next score at 0, and the final score at 1.
    decay: 0.8
    # The weight of the KL divergence from the starting policy. Advantages have unit variance.
    kl_weight: 0.2
    # The number of initial iterations in which only the critic learns.
    critic_steps: 3
    # The saved policy's logits are divided by this, so that its sampled games are less noisy.
    final_temperature: 0.5

value_games:
  # The number of self-play games. Paper: over 30M.
  games: 4000
  # The number of games played in one batch. A block is the unit of sharding and resuming.
  games_per_block: 250
  # The latest move that can be the random one. null scales the paper's 450 to the board.
  latest_random_move: 60
  # The number of positions per game. Extras are later, up to `latest_random_move`. Paper: 1.
  positions_per_game: 16
  # The share of other moves that are random, so `q`'s network sees bad moves. Paper: 0.
  random_share: 0.0
  # One in this many games goes to the validation split, and another to the test split.
  held_out_every: 25

value:
  # The number of steps. Paper: 50M asynchronous steps of 32, which is as many examples.
  steps: 900
  # The number of positions in a step, summed over all ranks. Paper: 32 on each of 50 GPUs.
  batch_size: 128
  # `muon` orthogonalises the updates of convolutions, and is AdamW elsewhere. Paper: sgd.
  optimizer: "muon"
  # The peak learning rate. Paper: 0.003 for a batch of 32. The default, 50x, is untested.
  learning_rate: 0.004
  # The momentum of the `sgd` optimiser. Paper: none.
  momentum: 0.0
  # The optimiser's weight decay. Paper: none.
  weight_decay: 0.0
  # The number of steps over which the learning rate rises from zero. Paper: none.
  warmup_steps: 30
  # The learning rate schedule. `linear` ends at zero, so changing `steps` restarts training.
  schedule: "linear"
  # The number of steps between halvings in the `halving` schedule. Paper: 80M steps of 16.
  halve_every: 1600000
  # The steps at which the learning rate is divided by 10, whatever the schedule.
  drop_at: []
  # The number of steps between the points of the learning curve.
  evaluate_every: 300
  # The maximum number of positions evaluated for each point of the learning curve.
  validation_positions: 2000
  # The maximum number of positions for the final metrics. null uses the whole test split.
  test_positions: null
  # A plug-in that replaces the loss.
  loss: null
  # The settings of the loss plug-in.
  loss_settings: {}
  # The value head. `pooled` overfits less; `territory` also learns ownership. Paper: dense.
  head: "territory"
  # The weight of a `territory` head's ownership loss. The value's squared error has weight 1.
  ownership_weight: 4.0
  # Start from `scratch`, `sl` (its trunk), `shipped`, a folder or MLflow URI. Paper: scratch.
  start: "sl"
  # The share of each batch taken from the archives' even games. Paper: 0.
  archive_share: 0.25

ownership:
  # The number of rollouts from each game's last position, to find who owns each point.
  rollouts: 32
  # Further board sizes whose games in the archives are also ingested and labelled.
  other_sizes: []

policy_value_games:
  # The share of the games that have a handicap, which is from two to nine stones.
  handicap_share: 0.3
  # The temperature of the moves after a game's opening. The opening has a temperature of 1.
  temperature: 0.4
  # The share of random moves in an opening, so that the network sees what bad moves lead to.
  random_share: 0.02
  # The number of self-play games. `policy_value.start` plays them, so it must name a model.
  games: 0
  # The number of games played in one batch. A block is the unit of sharding and resuming.
  games_per_block: 1000
  # The board sizes, which the blocks of games use in turn.
  sizes: [19, 13, 19, 9]
  # One in this many games goes to the validation split.
  held_out_every: 100

policy_value:
  # The number of optimiser steps.
  steps: 40000
  # The number of positions in a step, summed over all ranks. They all have one board size.
  batch_size: 1024
  # The optimiser. `muon` orthogonalises convolutions' updates, and uses AdamW for the rest.
  optimizer: "muon"
  # The peak learning rate.
  learning_rate: 0.0015
  # The momentum of the `sgd` optimiser. Paper: 0.9.
  momentum: 0.9
  # The weight decay. In a step, each weight shrinks by this share times the learning rate.
  weight_decay: 0.1
  # The number of steps over which the learning rate rises from zero.
  warmup_steps: 200
  # The learning rate schedule. `linear` ends at zero, so changing `steps` restarts training.
  schedule: "linear"
  # The number of steps between halvings in the `halving` schedule.
  halve_every: 100000
  # The steps at which the learning rate is divided by 10, whatever the schedule.
  drop_at: []
  # The number of steps between the points of the learning curve.
  evaluate_every: 2000
  # The maximum number of positions evaluated for each point of the learning curve.
  validation_positions: 50000
  # The maximum number of positions for the final metrics. null uses the whole test split.
  test_positions: null
  # A plug-in that replaces the loss.
  loss: null
  # The settings of the loss plug-in.
  loss_settings: {}
  # The weight of the winner's cross-entropy. It is small, as results are soon memorised.
  value_weight: 0.08
  # The weight of the ownership loss, for a `territory` or `score` head.
  ownership_weight: 4.0
  # The weight of the final score's negative log-likelihood, for a `score` head.
  score_weight: 0.08
  # Whether to also train one network for every board size, komi and handicap. Paper: false.
  enabled: false
  # Start from `scratch`, or a model (`shipped`, folder, MLflow URI) that sets the shape.
  start: "scratch"
  # The number of residual blocks, each of two convolutions.
  depth: 12
  # The number of filters in each convolution.
  width: 96
  # The share of steps that train on boards other than that of `ingest`.
  other_sizes_share: 0.1
  # The share of a batch from `policy-value-games`, on a board that also has archives.
  self_play_share: 0.25
  td:
    # The number of positions in a sequence, which may span games. 1 uses only final labels.
    length: 1
    # The number of moves from one position of a sequence to the next.
    stride: 9
    # TD's lambda. A label is the next position's prediction at 0, and the game's end at 1.
    decay: 0.7

search:
  # The number of simulations for each move. The paper gives a time instead: 5 seconds.
  simulations: 64
  # The exploration constant, c_puct. Paper: 5.
  exploration: 2.0
  # Lambda: the rollouts' share of a value, for players that have both. Paper: 0.5.
  mixing: 0.5
  # Lost games that stand in for each simulation in flight. Paper: 3.
  virtual_loss: 1
  # Visits that a leaf needs before it gets children. Paper: 40.
  expansion_threshold: 1
  # The network that gives the priors. Paper: sl.
  priors: "sl"
  # The softmax temperature, beta, that divides the policy network's logits. Paper: 0.67.
  prior_temperature: 1.0
  # Leaves that `puct` takes from a tree before any is evaluated. The 2017 paper: 8.
  leaves_per_batch: 4
  # `gumbel` halves a sample of moves, and needs few simulations. Paper: puct.
  method: "puct"
  # c_puct grows by ln((1 + visits + base) / base). Paper: null; AlphaZero: 19,652.
  exploration_base: null
  # First-play urgency: an unvisited move is worth 0, or as much as its position.
  untried_value: "parent"
  # An unvisited move's value falls by this times the root of the visited priors. Paper: 0.
  untried_reduction: 0.0
  # The most moves that `gumbel` samples. Its paper: 16.
  considered: 16
  # c_scale: how far `gumbel` trusts values over priors. Its paper: 1.
  value_scale: 1.0

tournament:
  # The number of openings for each pairing. Each is played with both colours.
  openings: 4
  # The number of seeded random moves that start each game.
  opening_moves: 4
  # The number of simulations for each move of the `uct` player.
  uct_simulations: 256
  # The level of the `gnugo` player. Paper: 10.
  gnugo_level: 10
  # The number of games in a block, which is one batch and the unit of sharding and resuming.
  games_per_block: 52
  # Players or plug-ins, roughly strongest first. The last is rated 0. `gnugo` needs GNU Go.
  players: ["rvp", "rp", "vp", "rl", "p", "rv", "v", "r", "uct"]
  # Settings for each plug-in (under its name after the colon) and for `distributed`.
  player_settings: {}
  # Each player meets this many of those after it in `players`; null is all. Paper: all.
  reach: 4

promote:
  # The registered model whose champion this run's model challenges. null promotes nothing.
  model: null
  # The trainer whose model that is. null takes policy-value, or else zero, or else sl-policy.
  stage: null
  # How both models play, as in `keima match` but without `from=`.
  player: "alphago,sims=100"
  # The player that the first champion must beat. null is the starting model, or `random`.
  first_opponent: null
  # The lead in Elo that the test is to detect. A smaller one needs more games.
  margin: 50.0
  # The most openings to play, each with both colours. An undecided challenger is refused.
  openings: 500
  # The number of seeded random moves that start each game.
  opening_moves: 4
  # The number of games in a block, which is one batch and the unit of resuming.
  games_per_block: 16

report:
  # The largest number of held-out positions to evaluate for a plot of error by move number.
  positions: 1000
  # The number of rollouts whose outcomes are averaged for each position. Paper: 100.
  rollouts: 16

resources:
  # The kind of device that networks run on. `auto` uses a GPU if there is one.
  device: "auto"
  # How many GPUs or CPU processes train a network. `auto` is 1 GPU or up to 4 processes.
  devices: "auto"
  # `auto` uses bf16 on a GPU that has it or a CPU with AMX, and plays in int16 if faster.
  precision: "auto"
  # How many threads train, and how many processes read and play games. null uses every core.
  cores: null
  # How many processes encode each trainer's batches, or threads play RL games, for a GPU.
  loader_workers: 0
  # Whether SL and value training use torch.compile. It is for a GPU, and needs a C compiler.
  compile: false
  # The seconds between checkpoints, which is the most training that a killed run can lose.
  checkpoint_seconds: 120.0

cluster:
  # The number of retries of a failed task. A retry resumes from the last checkpoint.
  retries: 3
  # A TrainJob is deleted, and its task fails, unless all pods start within this many minutes.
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
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
  sl_policy:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that train together, one rank per GPU. Over 1 needs Kubeflow Trainer.
    nodes: 1
  rollout_policy:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
  rl_policy:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that train together, one rank per GPU. Over 1 needs Kubeflow Trainer.
    nodes: 1
  value_games:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that each play a share of the games.
    shards: 1
  value:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that train together, one rank per GPU. Over 1 needs Kubeflow Trainer.
    nodes: 1
  ownership:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
  policy_value_games:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that each play a share of the games.
    shards: 1
  policy_value:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that train together, one rank per GPU. Over 1 needs Kubeflow Trainer.
    nodes: 1
  tournament:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that each play a share of the games.
    shards: 1
  promote:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
  report:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 4
    # The number of GPUs for each pod.
    gpus: 0
