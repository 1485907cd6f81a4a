# The real network, on a schedule that takes a minute.
extends: cnceleb_small.yaml

augment:
  crop_seconds: 1

train:
  epochs: 12
  batch_size: 16

scoring:
  top: 10
