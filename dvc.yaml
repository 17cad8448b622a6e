# `keima init` writes the stages that run `keima stage`, and keeps any others.
stages:
  code:
    cmd: keima stage code
    deps: [src/keima, src/native]
    outs: [out/code]
  ingest:
    cmd: keima stage ingest
    deps: [data, out/code/ingest.txt]
    params: [ingest.size, ingest.test_archives, ingest.test_from, ingest.test_share, ingest.validation_share,
      ingest.encoding, ingest.filters.least_rank, ingest.filters.first_date, ingest.filters.last_date,
      ingest.filters.most_handicap, ingest.filters.komi, ingest.filters.least_moves, ingest.filters.results,
      ingest.filters.exclude_accounts, ingest.filters.most_games_per_account]
    outs: [out/ingest]
  sl-policy:
    cmd: keima stage sl-policy
    deps: [out/ingest, out/code/sl-policy.txt]
    params: [seed, sl_policy.steps, sl_policy.batch_size, sl_policy.optimizer, sl_policy.learning_rate,
      sl_policy.momentum, sl_policy.weight_decay, sl_policy.warmup_steps, sl_policy.schedule, sl_policy.halve_every,
      sl_policy.drop_at, sl_policy.evaluate_every, sl_policy.validation_positions, sl_policy.test_positions,
      sl_policy.loss, sl_policy.loss_settings, sl_policy.weighting, sl_policy.start, sl_policy.network.trunk,
      sl_policy.network.trunk_settings, sl_policy.network.depth, sl_policy.network.width, sl_policy.network.batch_norm,
      sl_policy.network.global_pooling, sl_policy.network.planes, sl_policy.network.encoder, sl_policy.network.encoder_settings]
    outs: [out/sl-policy]
  rollout-policy:
    cmd: keima stage rollout-policy
    deps: [out/ingest, out/code/rollout-policy.txt]
    params: [seed, rollout_policy.steps, rollout_policy.batch_size, rollout_policy.optimizer, rollout_policy.learning_rate,
      rollout_policy.momentum, rollout_policy.weight_decay, rollout_policy.warmup_steps, rollout_policy.schedule,
      rollout_policy.halve_every, rollout_policy.drop_at, rollout_policy.evaluate_every, rollout_policy.validation_positions,
      rollout_policy.test_positions, rollout_policy.mining_positions, rollout_policy.least_count, rollout_policy.start,
      rollout_policy.patterns.square, rollout_policy.patterns.response, rollout_policy.patterns.nakade,
      rollout_policy.patterns.diamond]
    outs: [out/rollout-policy]
  rl-policy:
    cmd: keima stage rl-policy
    deps: [out/sl-policy, out/code/rl-policy.txt]
    params: [seed, komi, rl_policy.steps, rl_policy.batch_size, rl_policy.optimizer, rl_policy.learning_rate,
      rl_policy.momentum, rl_policy.weight_decay, rl_policy.warmup_steps, rl_policy.schedule, rl_policy.halve_every,
      rl_policy.drop_at, rl_policy.evaluate_every, rl_policy.method, rl_policy.sharpness_rate, rl_policy.probability_cap,
      rl_policy.epsilon, rl_policy.pool_every, rl_policy.start, rl_policy.baseline, rl_policy.validation_games,
      rl_policy.test_openings, rl_policy.gae.updates, rl_policy.gae.sampled_share, rl_policy.gae.temperature,
      rl_policy.gae.decay, rl_policy.gae.kl_weight, rl_policy.gae.critic_steps, rl_policy.gae.final_temperature]
    outs: [out/rl-policy]
  value-games:
    cmd: keima stage value-games
    deps: [out/sl-policy, out/rl-policy, out/code/value-games.txt]
    params: [seed, komi, value_games.games, value_games.games_per_block, value_games.latest_random_move,
      value_games.positions_per_game, value_games.random_share, value_games.held_out_every]
    outs: [out/value-games]
  value:
    cmd: keima stage value
    deps: [out/ingest, out/sl-policy, out/value-games, out/code/value.txt]
    params: [seed, komi, value.steps, value.batch_size, value.optimizer, value.learning_rate, value.momentum,
      value.weight_decay, value.warmup_steps, value.schedule, value.halve_every, value.drop_at, value.evaluate_every,
      value.validation_positions, value.test_positions, value.loss, value.loss_settings, value.head, value.ownership_weight,
      value.start, value.archive_share]
    outs: [out/value]
  tournament:
    cmd: keima stage tournament
    deps: [out/sl-policy, out/rollout-policy, out/rl-policy, out/value, out/code/tournament.txt]
    params: [seed, komi, search.simulations, search.exploration, search.mixing, search.virtual_loss, search.expansion_threshold,
      search.priors, search.prior_temperature, search.leaves_per_batch, search.method, search.exploration_base,
      search.untried_value, search.untried_reduction, search.considered, search.value_scale, tournament.openings,
      tournament.opening_moves, tournament.uct_simulations, tournament.gnugo_level, tournament.games_per_block,
      tournament.players, tournament.player_settings, tournament.reach]
    outs: [out/tournament]
  report:
    cmd: keima stage report
    deps: [out/ingest, out/sl-policy, out/rollout-policy, out/rl-policy, out/value-games, out/value, out/tournament,
      out/code]
    params: [name, graph, seed, komi, ingest, sl_policy, rollout_policy, rl_policy, value_games, value,
      ownership, policy_value_games, policy_value, search, tournament, promote, report]
    outs: [out/report]
metrics: [out/report/metrics.json, out/tournament/metrics.json, out/value/metrics.json, out/value-games/metrics.json,
  out/rl-policy/metrics.json, out/rollout-policy/metrics.json, out/sl-policy/metrics.json, out/ingest/metrics.json]
plots:
- out/sl-policy/curves.csv:
    x: step
    y: [train_top1, validation_top1]
    title: sl-policy
- out/rollout-policy/curves.csv:
    x: step
    y: [validation_top1, validation_tree_top1]
    title: rollout-policy
- out/rl-policy/curves.csv:
    x: step
    y: [win_rate_against_sl]
    title: rl-policy
- out/value/curves.csv:
    x: step
    y: [train_mse, validation_mse]
    title: value
