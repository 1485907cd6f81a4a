# For a copy with under 2,000 training clips, on two cores.
extends: dcase2024.yaml

train:
  epochs: 30
  batch_size: 32
