# A small model for `pyrfn detect`. Give it to --config, along with --negatives-dir.
backbone: bcresnet3

features: {high_hz: 7600}

augment:
  shift_seconds: 0.15
  speed_change: 0.15
  specaugment: {masks: 1, frequency_width: 6, time_width: 10}

train:
  epochs: 70
  batch_size: 64
  sampling: balanced
