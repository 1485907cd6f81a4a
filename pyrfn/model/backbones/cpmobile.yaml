extends: adamw.yaml
train: {learning_rate: 5e-3}
