# Your own recordings. Stage 1 derives the crop and the batch size from them.
extends: protocol.yaml

train:
  epochs: 20

scoring:
  top: 30
  min_targets: 5
