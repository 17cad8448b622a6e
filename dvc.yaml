# Written by `keima init` from the stage table. Edits here are overwritten.
stages:
  code:
    cmd: keima stage code
    deps: [src/keima, src/native]
    outs: [out/code]
  ingest:
    cmd: keima stage ingest
    deps: [data, out/code/ingest.txt]
    params: [ingest]
    outs: [out/ingest]
  sl-policy:
    cmd: keima stage sl-policy
    deps: [out/ingest, out/code/sl-policy.txt]
    params: [seed, sl_policy]
    outs: [out/sl-policy]
  rollout-policy:
    cmd: keima stage rollout-policy
    deps: [out/ingest, out/code/rollout-policy.txt]
    params: [seed, rollout_policy]
    outs: [out/rollout-policy]
  rl-policy:
    cmd: keima stage rl-policy
    deps: [out/sl-policy, out/code/rl-policy.txt]
    params: [seed, komi, rl_policy]
    outs: [out/rl-policy]
  value-games:
    cmd: keima stage value-games
    deps: [out/sl-policy, out/rl-policy, out/code/value-games.txt]
    params: [seed, komi, value_games]
    outs: [out/value-games]
  value:
    cmd: keima stage value
    deps: [out/ingest, out/sl-policy, out/value-games, out/code/value.txt]
    params: [seed, komi, value]
    outs: [out/value]
  tournament:
    cmd: keima stage tournament
    deps: [out/sl-policy, out/rollout-policy, out/rl-policy, out/value, out/code/tournament.txt]
    params: [seed, komi, search, tournament]
    outs: [out/tournament]
  report:
    cmd: keima stage report
    deps: [out/ingest, out/sl-policy, out/rollout-policy, out/rl-policy, out/value-games, out/value, out/tournament,
      out/code]
    params: [name, graph, seed, komi, ingest, sl_policy, rollout_policy, rl_policy, value_games, value,
      search, tournament, report]
    outs: [out/report]
metrics: [out/report/metrics.json]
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
