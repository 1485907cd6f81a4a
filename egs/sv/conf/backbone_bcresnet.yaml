# Laid over a corpus's settings for a BC-ResNet of any width.
extends: backbone_other.yaml

backbone_options: {pooling: statistics} # the mean leaves only 25 numbers a voice at width 1

train: {learning_rate: 1e-2}
