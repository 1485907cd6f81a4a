# For a copy with under 1,000 training speakers, on two cores.
extends: protocol.yaml

train:
  epochs: 25
  batch_size: 32
