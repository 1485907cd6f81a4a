# A few dozen training speakers, or a few hundred with little audio each, on two cores.
extends: protocol.yaml

augment:
  crop_seconds: 1

train:
  epochs: 20
  batch_size: 64

scoring:
  top: 10
