# Laid over a corpus's settings for every pretrained encoder, which is frozen.
# docs/backbones.md says how to fine-tune it.
sites: input
input_norm: null

verification: {embedding_size: 256}

train:
  epochs: 20
  optimiser: adamw
  learning_rate: 3e-3
  weight_decay: 0.1
  schedule: cosine

runtime:
  checkpoint_seconds: 30 # one holds the whole encoder
