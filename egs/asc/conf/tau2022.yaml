# The full corpus gets the settings of the DCASE baseline.
extends: dcase2024.yaml

runtime:
  threads: 4
  loader_workers: 2
