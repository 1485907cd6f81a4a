# The full corpus gets the paper's settings.
extends: paper.yaml

runtime:
  threads: 4
  loader_workers: 2
