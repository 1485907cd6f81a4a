# For a copy with under 400 training speakers, on two cores.
extends: protocol.yaml

data:
  held_out_domains: [movie, singing]

train:
  epochs: 20
  batch_size: 64

scoring:
  top: 30
  min_targets: 10
