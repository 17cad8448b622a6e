# The 2016 paper's settings, for 50 GPUs. They are the defaults, so little is left to say.
ingest:
  size: 19
resources:
  loader_workers: 2
  checkpoint_seconds: 600
