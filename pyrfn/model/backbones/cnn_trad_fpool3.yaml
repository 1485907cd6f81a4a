extends: adamw.yaml
features: {num_bins: 40} # its cost grows with them, and it was made for few
train: {learning_rate: 1e-3}
