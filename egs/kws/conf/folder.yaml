# Your own recordings. Stage 1 derives the rate, the crop, the batches and the epochs from them.
extends: protocol.yaml
backbone: bcresnet1

augment:
  noise: {probability: 0}
  negatives: {noise: 0.25} # adds the class _unknown_, so that hiss is no word
