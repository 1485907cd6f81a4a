# The real network, on a schedule that takes a minute or two.
extends: protocol.yaml

train:
  epochs: 20
  batch_size: 16
