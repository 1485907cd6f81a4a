# Your own recordings. Stage 1 derives the crop and the batch size from them.
extends: protocol.yaml

features: {speech_only: true}

augment: {telephone: 0.3}

train:
  epochs: 20

scoring:
  top: 30
  min_targets: 5
