# Laid over a corpus's settings for a BC-ResNet of any width.
extends: backbone_other.yaml

train: {learning_rate: 1e-2}
