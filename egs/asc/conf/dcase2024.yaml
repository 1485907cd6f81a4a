# The baseline of DCASE 2024's first task (Schmid et al.). Its own method is freq_mixstyle.
backbone: cpmobile
method: freq_mixstyle rfn

# 256 × 65 for a second.
features:
  kind: logmel
  sample_rate: 32000
  num_bins: 256
  window_ms: 96
  hop_ms: 15.625
  fft_size: 4096
  log_offset: 1e-5

augment:
  crop_seconds: 1
  shift_seconds: 0.1
  specaugment: {masks: 1, frequency_width: 48, time_width: 0, fill: silence}

train:
  epochs: 150
  batch_size: 256
  precision: float32
  optimiser: adamw
  learning_rate: 0.005
  weight_decay: 1e-4
  warmup_fraction: 0.0244 # 2,000 steps of the whole corpus's 81,900
  schedule: cosine

methods:
  freq_mixstyle: {probability: 0.4, alpha: 0.3, stages: [0]}
  dir: {domains: [A], probability: 0.6}
