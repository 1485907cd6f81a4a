# What every corpus shares: the speaker benchmark of Piratla et al., which the RFN paper follows.
backbone: cnn_trad_fpool3
sites: input

# TensorFlow's MFCCs: 40 × 98 for a second, from the Mel sums of magnitudes.
features:
  kind: mfcc
  sample_rate: 16000
  pad_to_seconds: 1
  window_ms: 30
  hop_ms: 10
  centre: false
  fft_size: 512
  num_bins: 40
  low_hz: 20
  high_hz: 4000
  power: 1
  log_offset: 1e-12

augment:
  crop_seconds: 1
  shift_seconds: 0.1
  shift_fill: zeros
  noise: {probability: 0.8, max_gain: 0.1}

train:
  sampling: replacement
  schedule: constant
  warmup_fraction: 0
  learning_rate: 2e-3
  final_steps_per_epoch: 2.4 # 1,200 steps after 500 epochs
  final_learning_rate: 1e-4
  momentum: 0.9
  nesterov: true
  weight_decay: 0

methods:
  rfn: {relaxation: 0.5}
  crossgrad:
    symmetric: false
    alpha: 0.5
    step_size: 10000 # not published; the best in `--table crossgrad`, on validation speakers

runtime:
  checkpoint_seconds: 30 # one is 66 MB, and an epoch can be a dozen steps
