# Your own recordings. Stage 1 derives the crop, the shift and the batch size from them.
extends: protocol.yaml

augment:
  noise: {probability: 0}

train:
  epochs: 25
