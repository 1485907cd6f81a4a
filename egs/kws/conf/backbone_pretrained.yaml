# Laid over a corpus's settings for every pretrained encoder. The encoder is frozen, and with no
# augmentation it hears each clip once. docs/backbones.md says how to fine-tune it.
sites: input

augment:
  shift_seconds: 0
  noise: {probability: 0}
  negatives: {noise: 0}

train:
  epochs: 30
  sampling: shuffle
  optimiser: adamw
  nesterov: false
  learning_rate: 3e-3
  weight_decay: 0.1
  schedule: cosine
  warmup_fraction: 0.05
  final_steps_per_epoch: 0

runtime:
  checkpoint_seconds: 30 # one holds the whole encoder
