# The 2016 paper's settings, for 50 GPUs. They are the defaults, so little is left to say.
ingest:
  size: 19
resources:
  loader_workers: 2
  checkpoint_seconds: 600
cluster:
  ingest: {cpus: 8}
  sl_policy: {nodes: 10, gpus: 5, cpus: 20, memory_gb: 48}
  rollout_policy: {cpus: 4, memory_gb: 8}
  rl_policy: {nodes: 10, gpus: 5, cpus: 20, memory_gb: 48}
  value_games: {shards: 50, gpus: 1, cpus: 4, memory_gb: 16}
  value: {nodes: 10, gpus: 5, cpus: 20, memory_gb: 96}
  tournament: {shards: 25, gpus: 1, cpus: 8, memory_gb: 64}
  report: {cpus: 8, memory_gb: 8}
