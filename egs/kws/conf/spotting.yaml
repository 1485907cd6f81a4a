# A small model for `pyrfn detect`. Give it to --config, along with --negatives-dir.
backbone: bcresnet3

features:
  kind: logmel
  high_hz: 7600
  power: 2
  log_offset: 1e-6

augment:
  shift_seconds: 0.15
  speed_change: 0.15
  specaugment: {masks: 1, frequency_width: 6, time_width: 10}

train:
  epochs: 70
  batch_size: 64
  sampling: balanced
  schedule: cosine
  warmup_fraction: 0.05
  learning_rate: 0.1
  final_steps_per_epoch: 0
  weight_decay: 0.001
