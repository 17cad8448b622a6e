# AlphaGo Zero (2017) with 20 blocks, for 64 GPUs. The paper's settings are the defaults.
# It has never run.
graph: zero
ingest:
  size: 19
zero:
  self_play: {games_per_block: 16}  # each game's tree takes up to 62 MB
resources:
  loader_workers: 2
  checkpoint_seconds: 600
cluster:
  zero: {nodes: 8, gpus: 8, cpus: 32, memory_gb: 160}
  zero_start: {nodes: 8, gpus: 8, cpus: 32, memory_gb: 96}
  tournament: {shards: 25, gpus: 1, cpus: 2, memory_gb: 32}
  report: {memory_gb: 8}
