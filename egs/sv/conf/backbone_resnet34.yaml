# Laid over a corpus's settings for ResNet34.
extends: fbank80.yaml

# With the whole margin from the first step, its loss stays near chance.
verification: {embedding_size: 256, margin: 0.2, margin_ramp: [0.2, 0.6]}
