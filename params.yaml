# Change a setting here, by `keima run --set KEY=VALUE` or by `dvc exp run -S`.

# The name of the recipe (a built-in one or a YAML file) that these settings started from.
name: "quick"
# The prefix of the names in MLflow's model registry, as PROJECT-STAGE. null registers none.
project: "keima"
# The pipeline: AlphaGo's of 2016, Zero's self-play, distillation, or fine-tuning on games.
graph: "alphago"
# The seed of every random choice.
seed: 0
# The komi of self-play and tournament games. Paper: 7.5.
komi: 7.5

ingest:
  # The board size of the games to keep. null takes the commonest size. Paper: 19.
  size: 9
  # The archives whose games are the test split, as file names or patterns like `*2019_01*`.
  test_archives: []
  # Games from this date on form the test split.
  test_from: null
  # The share of games to test on if no test archive or date is set. Paper: 1M of 29.4M moves.
  test_share: 0.05
  # The share of games held out for validation during training. The paper has no such split.
  validation_share: 0.02
  # The encoding of records that are not Unicode, such as `gbk` or `big5`. null guesses it.
  encoding: null
  filters:
    # Games are dropped unless both players have at least this rank, such as "6d". Paper: 6d.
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
    # Games of these players are dropped. Each is an account name, or a pattern like "HiraBot*".
    exclude_accounts: []
    # The most games to keep of any one player's account. The games read first are kept.
    most_games_per_account: null

sl_policy:
  # The number of steps. The default sees as many positions as the paper's 340M batches of 16.
  steps: 2000
  # The number of positions in a step, over all processes. Paper: 16 on each of 50 GPUs.
  batch_size: 128
  # The optimiser. `muon` uses Muon for convolutions, and AdamW for the rest. Paper: sgd.
  optimizer: "muon"
  # The peak learning rate. The untested default is 50 times the paper's 0.003 (batch of 16).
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
  # A loss function of your own, as `module:name`, to use instead of the built-in loss.
  loss: null
  # The settings of the loss plug-in.
  loss_settings: {}
  # The loss weights. `result` gives the winner's moves +1, and the loser's -1. Paper: equal.
  weighting: "equal"
  # The initial network: `scratch` (shaped by `network`), `shipped`, a folder or MLflow URI.
  start: "scratch"
  network:
    # The network's body: `plain` (the paper's stack of convolutions), `residual` or a plug-in.
    trunk: "residual"
    # The keyword arguments for the trunk, if `trunk` names a plug-in (your own code).
    trunk_settings: {}
    # The number of convolutions (plain trunk) or two-convolution blocks (residual). Paper: 12.
    depth: 3
    # The number of filters in each convolution. Paper: 192.
    width: 32
    # Whether a residual trunk uses batch norm. A CPU trains faster without it.
    batch_norm: false
    # Whether every third residual block also pools features over the whole board. Paper: false.
    global_pooling: true
    # The network reads only the first this many of AlphaGo's 49 input planes. Paper: 48.
    planes: 48
    # The input encoder: `features` (the paper's planes), or a plug-in, which ignores `planes`.
    encoder: "features"
    # The keyword arguments for the encoder, if `encoder` names a plug-in (your own code).
    encoder_settings: {}

rollout_policy:
  # The number of optimiser steps. By default they cover 8M positions, the paper's data set.
  steps: 600
  # The number of positions in a step, over all processes. The paper does not give it.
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
  # The maximum number of positions in which the patterns of the played moves are counted.
  mining_positions: 8000000
  # The number of times that a pattern must occur among the played moves to get a weight.
  least_count: 3
  # The initial policy: `scratch`, or `shipped`, a folder or MLflow URI, whose patterns stay.
  start: "scratch"
  patterns:
    # The maximum number of 3x3 patterns around the move. Paper: 69,338.
    square: 69338
    # The maximum number of 12-point patterns around the previous move. Paper: 32,207.
    response: 32207
    # The maximum number of nakade patterns, the shapes of just-captured stones. Paper: 8,192.
    nakade: 8192
    # The maximum number of 12-point diamond patterns, for the search's priors. Paper: 32,207.
    diamond: 32207

rl_policy:
  # The number of iterations, each of which plays games and learns from them. Paper: 10,000.
  steps: 160
  # The number of games in an iteration, summed over all training processes. Paper: 128.
  batch_size: 64
  # The optimiser. `muon` uses Muon for convolutions, and AdamW for the rest. Paper: sgd.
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
  # The learning rate of a factor on all logits. 0 learns none, as `gae` requires. Paper: 0.
  sharpness_rate: 0.0
  # The highest probability of a move in self-play, before renormalising. Paper: 1.
  probability_cap: 1.0
  # The share of random moves in the games of `q-learning`.
  epsilon: 0.05
  # The steps between snapshots that join the pool of opponents. Not for `gae`. Paper: 500.
  pool_every: 500
  # The first policy and opponent: `sl` (this run's), `shipped`, folder or MLflow. Paper: sl.
  start: "sl"
  # A value network's folder, as the baseline of `reinforce`. Paper: only in a second RL run.
  baseline: null
  # The number of games against the SL policy for each point of the learning curve.
  validation_games: 100
  # The number of openings in each test match against the SL policy, played with both colours.
  test_openings: 750
  gae:
    # The number of optimiser steps for each batch of games. Each takes a part of the positions.
    updates: 8
    # The share of moves that are sampled and trained on. The rest are the policy's top moves.
    sampled_share: 0.3
    # The softmax temperature of the sampled moves.
    temperature: 1.7
    # GAE's lambda. 0 judges a move by the critic's next estimate, and 1 by the final score.
    decay: 0.8
    # The weight of the KL divergence from the starting policy, beside advantages of variance 1.
    kl_weight: 0.2
    # The number of first iterations that train the critic, with the policy gradient left out.
    critic_steps: 3
    # The saved policy's logits are divided by this, so that its sampled games are less noisy.
    final_temperature: 0.5

value_games:
  # The number of self-play games. Paper: over 30M.
  games: 4000
  # The number of games played as one batch. Work is divided and resumed in these blocks.
  games_per_block: 250
  # The latest move number for a game's one random move. null scales the paper's 450 by area.
  latest_random_move: 60
  # Positions per game: one after the random move, more up to `latest_random_move`. Paper: 1.
  positions_per_game: 16
  # The share of moves that are extra random ones, to show the network bad moves. Paper: 0.
  random_share: 0.0
  # One in this many games goes to the validation split, and another to the test split.
  held_out_every: 25

value:
  # The number of steps. The default sees as many positions as the paper's 50M batches of 32.
  steps: 900
  # The number of positions in a step, over all processes. Paper: 32 on each of 50 GPUs.
  batch_size: 128
  # The optimiser. `muon` uses Muon for convolutions, and AdamW for the rest. Paper: sgd.
  optimizer: "muon"
  # The peak learning rate. The untested default is 50 times the paper's 0.003 (batch of 32).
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
  # A loss function of your own, as `module:name`, to use instead of the built-in loss.
  loss: null
  # The settings of the loss plug-in.
  loss_settings: {}
  # The value head. `pooled` overfits less; `territory` also learns ownership. Paper: dense.
  head: "territory"
  # The weight of a `territory` head's ownership loss. The value's squared error has weight 1.
  ownership_weight: 4.0
  # The initial network: `scratch` (paper), `sl` (SL's trunk), `shipped`, folder or MLflow.
  start: "sl"
  # The share of each batch that comes from archived games without handicap. Paper: 0.
  archive_share: 0.25

ownership:
  # The number of rollouts from each game's last position, to find who owns each point.
  rollouts: 32
  # Board sizes, besides the main one, whose games are also imported and get ownership labels.
  other_sizes: []

policy_value_games:
  # The share of the games that have a handicap, which is from two to nine stones.
  handicap_share: 0.3
  # The temperature at which moves are sampled after a game's opening. The opening uses 1.
  temperature: 0.4
  # The share of random moves in an opening, so that the network sees what bad moves lead to.
  random_share: 0.02
  # The number of self-play games. The model that `policy_value.start` names plays them.
  games: 0
  # The number of games played as one batch. Work is divided and resumed in these blocks.
  games_per_block: 1000
  # The board sizes. Each block of `games_per_block` games takes the next size in the list.
  sizes: [19, 13, 19, 9]
  # One in this many games goes to the validation split.
  held_out_every: 100

policy_value:
  # The number of optimiser steps.
  steps: 40000
  # The number of positions in a step, over all processes. A batch has only one board size.
  batch_size: 1024
  # The optimiser. `shampoo` learns a little more in a step than `muon`, and is slower.
  optimizer: "muon"
  # The peak learning rate.
  learning_rate: 0.0015
  # The momentum of the `sgd` optimiser. Paper: 0.9.
  momentum: 0.9
  # The weight decay. Except with `sgd`, each step scales the weights by 1 - this * rate.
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
  # A loss function of your own, as `module:name`, to use instead of the built-in loss.
  loss: null
  # The settings of the loss plug-in.
  loss_settings: {}
  # The weight of the loss on who wins. It is small, since game results are soon memorised.
  value_weight: 0.08
  # The weight of the ownership loss, if the value head is `territory` or `score`.
  ownership_weight: 4.0
  # The weight of the score's loss, if the value head is `score`.
  score_weight: 0.08
  # Whether to also train one network for every board size, komi and handicap. Paper: false.
  enabled: false
  # The initial network: `scratch` (uses `depth` and `width`), `shipped`, a folder or MLflow.
  start: "scratch"
  # Whether a distilled `start` learns only the moves of games, and not their results.
  keeps_judgement: true
  # The number of residual blocks, each of two convolutions.
  depth: 12
  # The number of filters in each convolution.
  width: 96
  # The share of the steps that train on board sizes other than `ingest.size`.
  other_sizes_share: 0.1
  # The share of a batch that comes from self-play, if its board size also has archived games.
  self_play_share: 0.25
  td:
    # The number of positions in a TD(λ) sequence, which may span games. 1 turns TD(λ) off.
    length: 1
    # The number of moves from one position of a TD(λ) sequence to the next.
    stride: 9
    # TD's lambda. At 0 the target is the next position's prediction, and at 1 the final result.
    decay: 0.7

search:
  # The number of simulations for each move. The paper gives a time instead: 5 seconds.
  simulations: 64
  # The exploration constant, c_puct. Paper: 5.
  exploration: 2.0
  # The weight of rollouts against the value network in a leaf's value (lambda). Paper: 0.5.
  mixing: 0.5
  # How many losses an unfinished simulation counts as, to steer others elsewhere. Paper: 3.
  virtual_loss: 1
  # The number of visits that a leaf needs before it gets children. Paper: 40.
  expansion_threshold: 1
  # The policy network that gives the search's priors: supervised (`sl`) or `rl`. Paper: sl.
  priors: "sl"
  # The softmax temperature, beta, that divides the policy network's logits. Paper: 0.67.
  prior_temperature: 1.0
  # How many leaves a `puct` search selects and then evaluates as one batch. AlphaGo Zero: 8.
  leaves_per_batch: 4
  # The search method: `puct`, or `gumbel`, which needs far fewer simulations. Paper: puct.
  method: "puct"
  # If set, ln((1 + visits + this) / this) is added to c_puct. Paper: null; AlphaZero: 19,652.
  exploration_base: null
  # The value that the search assumes for an unvisited move: `zero`, or its `parent` node's.
  untried_value: "parent"
  # An unvisited move's value drops by this times sqrt(visited moves' total prior). Paper: 0.
  untried_reduction: 0.0
  # The most moves at the root that a `gumbel` search considers. The Gumbel paper: 16.
  considered: 16
  # How much a `gumbel` search weighs values against priors (c_scale). The Gumbel paper: 1.
  value_scale: 1.0

tournament:
  # The number of random openings that each pair of players plays, once with each colour.
  openings: 4
  # The number of seeded random moves that start each game.
  opening_moves: 4
  # The number of simulations for each move of the `uct` player.
  uct_simulations: 256
  # The level of the `gnugo` player. Paper: 10.
  gnugo_level: 10
  # The number of games played as one batch. Work is divided and resumed in these blocks.
  games_per_block: 52
  # Players or plug-ins, roughly strongest first. The last has Elo 0. `gnugo` needs GNU Go.
  players: ["rvp", "rp", "vp", "rl", "p", "rv", "v", "r", "uct"]
  # Options for `distributed` and for each plug-in player, keyed by NAME for `module:NAME`.
  player_settings: {}
  # Each player plays this many of the next ones in `players`. null means all. Paper: all.
  reach: 4

promote:
  # The MLflow model whose `champion` version this run's model may replace. null skips this.
  model: null
  # The stage whose model is promoted. null is the first of policy-value, zero and sl-policy.
  stage: null
  # The player that both the new model and the champion play as, written without `from=`.
  player: "alphago,sims=100"
  # The opponent if there is no champion yet. null is the run's starting model, or `random`.
  first_opponent: null
  # The Elo lead over the champion that the match must detect. A smaller one takes more games.
  margin: 50.0
  # The most openings to play, with both colours. If still undecided, the champion stays.
  openings: 500
  # The number of seeded random moves that start each game.
  opening_moves: 4
  # The number of games played as one batch. Work is divided and resumed in these blocks.
  games_per_block: 16

report:
  # The largest number of held-out positions to evaluate for a plot of error by move number.
  positions: 1000
  # The number of rollouts whose outcomes are averaged for each position. Paper: 100.
  rollouts: 16

resources:
  # The kind of device that networks run on. `auto` uses a GPU if there is one.
  device: "auto"
  # How many GPUs or CPU processes train a network. `auto` is 1 GPU, or 1 to 4 CPU processes.
  devices: "auto"
  # The number format. `auto` is bf16 if the GPU or CPU has it, or else the core's 16 bits.
  precision: "auto"
  # How many CPU cores to use for training, and for reading and playing games. null uses all.
  cores: null
  # How many extra workers feed each GPU, by encoding training batches or playing RL games.
  loader_workers: 0
  # Whether supervised and value training use torch.compile (for GPUs; needs a C compiler).
  compile: false
  # The seconds between checkpoints, which is the most training that a killed run can lose.
  checkpoint_seconds: 120.0

cluster:
  # The number of retries after a crash or a lost pod. A retry resumes from its checkpoint.
  retries: 3
  # The minutes within which all pods of a TrainJob must start, or it fails and is deleted.
  start_minutes: 120.0
  # A folder of the volume for the run's files. Runs in different folders share no work.
  folder: ""
  # The names of secrets with a private registry's credentials.
  image_pull_secrets: []
  cpu_nodes:
    # The labels that a Kubernetes node must have to run the pods, each as KEY=VALUE.
    node_selector: []
    # The node taints to tolerate, each as KEY[=VALUE][:EFFECT]. An omitted part matches any.
    tolerations: []
  gpu_nodes:
    # The labels that a Kubernetes node must have to run the pods, each as KEY=VALUE.
    node_selector: []
    # The node taints to tolerate, each as KEY[=VALUE][:EFFECT]. An omitted part matches any.
    tolerations: ["nvidia.com/gpu"]
  ingest:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 2
    # The number of GPUs for each pod.
    gpus: 0
  sl_policy:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 2
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that train together, one process a GPU. Over 1 needs Kubeflow Trainer.
    nodes: 1
  rollout_policy:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 2
    # The number of GPUs for each pod.
    gpus: 0
  rl_policy:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 2
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that train together, one process a GPU. Over 1 needs Kubeflow Trainer.
    nodes: 1
  value_games:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 2
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that each play a share of the games.
    shards: 1
  value:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 2
    # The number of GPUs for each pod.
    gpus: 0
    # The number of pods that train together, one process a GPU. Over 1 needs Kubeflow Trainer.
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
    # The number of pods that train together, one process a GPU. Over 1 needs Kubeflow Trainer.
    nodes: 1
  tournament:
    # The number of CPUs for each pod.
    cpus: 2
    # The memory for each pod, in GiB.
    memory_gb: 2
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
    memory_gb: 2
    # The number of GPUs for each pod.
    gpus: 0
