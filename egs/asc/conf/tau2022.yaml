# The full corpus gets the settings of the DCASE baseline.
extends: dcase2024.yaml

runtime:
  threads: 4 # at most; the jobs share the cores that there are
