# How a network with no file of its own is trained. These suit one that has batch norm.
features: {kind: logmel, power: 2, log_offset: 1e-6}

train:
  schedule: cosine
  warmup_fraction: 0.05
  learning_rate: 0.1
  final_steps_per_epoch: 0
  weight_decay: 0.001
