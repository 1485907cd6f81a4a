# What the files beside this one share. Each says how its backbone is trained on any corpus.
train:
  optimiser: adamw
  nesterov: false
  weight_decay: 0.05
  schedule: cosine
  warmup_fraction: 0.05
  final_steps_per_epoch: 0
