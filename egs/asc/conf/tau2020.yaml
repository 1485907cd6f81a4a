# The full TAU corpus gets the paper's settings.
extends: paper.yaml

runtime:
  threads: 4 # at most; the jobs share the cores that there are
