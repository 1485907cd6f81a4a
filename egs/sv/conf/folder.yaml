# Your own recordings. Stage 1 derives the rate, the crop, the batches and the epochs from them.
extends: protocol.yaml

features: {speech_only: true}

augment: {telephone: 0.3}

scoring:
  top: 30
  min_targets: 5
