extends: adamw.yaml
train: {learning_rate: 1e-3}
