# Small enough that a run takes seconds on one core.
features:
  num_bins: 32
  window_ms: 64
  hop_ms: 30
  fft_size: 1024

augment:
  shift_seconds: 0.15

train:
  epochs: 10
  batch_size: 16
  learning_rate: 0.05

backbones:
  bcresnet1: # the smallest network needs the most steps, and they are the cheapest
    train: {epochs: 40, optimiser: adamw, learning_rate: 0.01} # with SGD, some seeds learn little

methods:
  dir: {domains: [A]}
