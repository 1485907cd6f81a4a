# WeSpeaker's CN-Celeb recipe, for ecapa_tdnn and resnet34. It needs --noise-dir and --reverb-dir.
# docs/backbones.md lists where it differs.
extends: wespeaker_small.yaml

augment:
  crop_seconds: 2.015 # 200 frames
  noise: {probability: 0.3}
  reverb: {probability: 0.3}

train:
  epochs: 150
  batch_size: 256
  precision: float32
  max_per_label: null
  distinct_labels: false
  optimiser: sgd
  momentum: 0.9
  nesterov: true
  weight_decay: 1e-4
  schedule: exponential
  learning_rate: 0.4 # 0.1 for each 64 of the batch
  final_learning_rate: 2e-4
  warmup_fraction: 0.04 # six epochs
  average_fraction: 0.0667 # ten epochs

# With a large margin, on longer crops.
fine_tune:
  epochs: 5
  margin: 0.5
  crop_seconds: 6.015
  batch_size: 128
  learning_rate: 2e-4
  final_learning_rate: 5e-5
  warmup_fraction: 0.2

scoring:
  backend: cosine
  subtract_mean: true
  enrolment: averaged
  norm: asnorm
