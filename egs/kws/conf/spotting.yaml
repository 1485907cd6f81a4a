# A small model for `pyrfn detect`. --negatives-dir uses this file, unless you give a --config.
backbone: bcresnet3

features: {around_word: true}

augment:
  shift_seconds: 0.15
  speed_change: 0.15
  specaugment: {masks: 1, frequency_width: 6, time_width: 10}
  negatives: {probability: 0.5, cut_share: 0.25, noise: 0.08, neighbours: 0.25, hard_share: 0.5}

train:
  epochs: 30
  batch_size: 64
  sampling: balanced
  fewest_steps: 100
