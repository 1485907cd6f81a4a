extends: adamw.yaml
train: {learning_rate: 2e-3}
