# Change a setting here, by `keima run --set KEY=VALUE` or by `dvc exp run -S`.

# The recipe that these settings started from.
name: "zero-quick"
# The stages: those of the 2016 paper, or generations of self-play.
graph: "zero"
# Seeds every random choice.
seed: 0
# For self-play and the tournament. Paper: 7.5.
komi: 7.5
# Of self-play and training. More continue a finished run. Paper: 4.9M games in all.
generations: 60
# A stage is a step of DVC's or a task of Kubeflow's. It changes no result.
generations_per_stage: 20

zero:
  # Or `chess` or `shogi`, which need OpenSpiel, or the `module:name` of your own GameSpec.
  game: "go"
  # The Go board.
  size: 9
  # Or `archives`, by `zero_start`, or `shipped`, a folder or an MLflow model. Paper: scratch.
  start: "scratch"
  # Training draws from the games of the last so many generations. Paper: 500,000 games.
  window: 8
  # Rotate and reflect positions, in training and in search. Paper: true; AlphaZero: false.
  symmetries: true
  network:
    # Or `plain`, a stack of convolutions, or a plug-in. Paper: residual.
    trunk: "residual"
    # Those of a plug-in.
    trunk_settings: {}
    # The policy and the value each get a trunk, as in the 2016 paper. Paper: false.
    separate_trunks: false
    # Residual blocks of two convolutions, or the convolutions of a plain trunk. Paper: 19.
    depth: 4
    # Filters in each convolution. Paper: 256.
    width: 32
    # In a residual trunk and the heads. Without it, a CPU trains faster. Paper: true.
    batch_norm: false
    # Every third block also sees the whole board's mean and maximum. Paper: false.
    global_pooling: true
    # `pointwise` learns the fastest. Paper: dense; for chess and shogi, convolutional.
    policy_head: "pointwise"
    # `pooled` overfits less. `territory` learns ownership; `score` any komi too. Paper: dense.
    value_head: "score"
    # For Go, also `features`, the 48 planes of the 2016 paper, or a plug-in. Paper: history.
    encoder: "features"
    # Those of a plug-in.
    encoder_settings: {}
    # The latest positions that a network of chess or shogi sees. AlphaZero: 8.
    history: 8
  search:
    # For each move. Paper: 1,600; AlphaZero: 800.
    simulations: 24
    # c_puct. The paper does not give it; AlphaZero: 1.25.
    exploration: 1.25
    # Lost games that stand in for each simulation in flight.
    virtual_loss: 1
    # Leaves that `puct` takes from a tree before any is evaluated. The 2017 paper: 8.
    leaves_per_batch: 1
    # `gumbel` halves a sample of moves, and needs few simulations. Paper: puct.
    method: "gumbel"
    # c_puct grows by ln((1 + visits + base) / base). Paper: null; AlphaZero: 19,652.
    exploration_base: null
    # First-play urgency: an unvisited move is worth 0, or as much as its position. Paper: zero.
    untried_value: "parent"
    # From that, times the root of the priors that were tried. Paper: 0; KataGo: 0.2.
    untried_reduction: 0.0
    # The most moves that `gumbel` samples. Its paper: 16.
    considered: 8
    # c_scale: how far `gumbel` trusts values over priors. Its paper: 1.
    value_scale: 1.0
    # Of the score in `puct`, for a `score` head. A win has weight 1. Paper: 0.
    score_weight: 0.0
    # Of the Dirichlet noise that `puct` mixes into the root's priors in self-play. Paper: 0.03.
    noise_alpha: 0.15
    # Paper: 0.25.
    noise_share: 0.25
    # Search moves into one's own eyes too. Paper: true.
    fill_eyes: false
  self_play:
    # In a generation. Paper: 25,000.
    games: 128
    # Games played in one batch. A block is the unit of sharding and of resuming.
    games_per_block: 64
    # The first so many are drawn by their visits, and later ones are the best. Paper: 30.
    sampled_moves: 6
    # Playout cap randomisation: other moves get a fast search, and no target. Paper: 1.
    full_search_share: 1.0
    # For those other moves.
    fast_simulations: 8
    # Games in which nobody may resign. They show when it is safe. Paper: 0.1.
    played_out_share: 0.25
    # The most of those games whose winner may have fallen below the threshold. Paper: 0.05.
    wrong_resignations: 0.05
    # Nobody resigns at a better value. The paper gives no limit.
    highest_threshold: -0.7
    # Go is then scored, and the others drawn. null is twice Go's points, or else 512.
    move_cap: null
    # In chess and shogi, a side so many pawns ahead at the cap gets half a win. Paper: null.
    winning_lead: null
    # Games of chess or shogi that start from a random position with few pieces. Paper: 0.
    few_pieces_share: 0.0
  training:
    # In a generation. Paper: 700,000 in all.
    steps: 120
    # Positions in a step, over all ranks. Paper: 2,048; AlphaZero: 4,096.
    batch_size: 128
    # `muon` orthogonalises the updates of convolutions, and is AdamW elsewhere. Paper: sgd.
    optimizer: "muon"
    # Paper: 0.01; AlphaZero: 0.02.
    learning_rate: 0.002
    # For `sgd`. Paper: 0.9.
    momentum: 0.9
    # Paper: a loss of 0.0001 times the squared weights, which comes to this.
    weight_decay: 0.05
    # The rate rises from zero over these steps. Paper: none.
    warmup_steps: 30
    # Its steps count on from one generation to the next.
    schedule: "halving"
    # Steps, for the `halving` schedule.
    halve_every: 2000
    # Steps at which the rate falls to a tenth. Paper: 400,000 and 600,000.
    drop_at: []
    # A plug-in that replaces the loss.
    loss: null
    # Those of a plug-in.
    loss_settings: {}
    # Of the value's squared error. The policy's cross-entropy has weight 1. Paper: 1.
    value_weight: 1.0
    # Of the loss on who owns each point, for a `territory` or `score` head.
    ownership_weight: 4.0
    # Of the final score's negative log-likelihood, for a `score` head.
    score_weight: 0.08
  gate:
    # Of a new network against the best. With 0, the latest always plays. Paper: 400.
    games: 0
    # A new network must score more than this. Paper: 0.55.
    win_rate: 0.55
    # Seeded random moves that start each game. Paper: 0.
    opening_moves: 2
    # Games played in one batch. A block is the unit of sharding and of resuming.
    games_per_block: 8

zero_tournament:
  # For each pairing; each is played with both colours.
  openings: 6
  # Seeded random moves that start each game.
  opening_moves: 4
  # For each move of the `uct` player.
  uct_simulations: 256
  # For the `gnugo` player. Paper: 10.
  gnugo_level: 10
  # Games played in one batch. A block is the unit of sharding and of resuming.
  games_per_block: 132
  # So many are rated, evenly spaced from the first to the last. The best is rated too.
  generations: 6
  # Each meets so many of those before it, and every anchor.
  reach: 2
  # Ratings count from the last. Go has `uct` and `gnugo`; chess and shogi have `uniform`.
  anchors: ["random", "uct"]
  # For each move of a network or of `uniform`, by the method of `zero.search`.
  simulations: 24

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
  validation_share: 0.01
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

zero_start:
  # Optimiser steps. Paper: about 800,000.
  steps: 1500
  # Positions in a step, over all ranks. Paper: 2,048; AlphaZero: 4,096.
  batch_size: 128
  # `muon` orthogonalises the updates of convolutions, and is AdamW elsewhere. Paper: sgd.
  optimizer: "muon"
  # Paper: 0.1.
  learning_rate: 0.004
  # For `sgd`. Paper: 0.9.
  momentum: 0.9
  # Paper: a loss of 0.0001 times the squared weights, which comes to this.
  weight_decay: 0.05
  # The rate rises from zero over these steps. Paper: none.
  warmup_steps: 30
  # `linear` reaches zero at the last step.
  schedule: "linear"
  # Steps, for the `halving` schedule.
  halve_every: 100000
  # Steps at which the rate falls to a tenth. These are the paper's.
  drop_at: []
  # Steps between the points of the learning curve.
  evaluate_every: 250
  # A plug-in that replaces the loss.
  loss: null
  # Those of a plug-in.
  loss_settings: {}
  # Of the value's squared error. Paper: 0.01, since whole games are soon memorised.
  value_weight: 0.1
  # Of the loss on who owns each point, for a `territory` or `score` head.
  ownership_weight: 4.0
  # Of the final score's negative log-likelihood, for a `score` head.
  score_weight: 0.08
  # The most positions behind the final figures. null takes the whole test split.
  test_positions: 100000

resources:
  # `auto` takes a GPU if there is one.
  device: "auto"
  # GPUs, or CPU processes, that train a network. `auto` is 1 GPU, or up to 4 processes.
  devices: 1
  # `auto` takes bf16 on a GPU that has it, and on a CPU with AMX. On AVX2, games use int16.
  precision: "auto"
  # Threads for training, and processes for reading and playing games. null takes every core.
  cores: 1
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
  zero_start:
    # For each pod.
    cpus: 2
    # For each pod.
    memory_gb: 4
    # For each pod.
    gpus: 0
    # Pods that train together, a rank for each GPU. More than one needs Kubeflow Trainer.
    nodes: 1
  zero:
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
