# Laid over a corpus's settings for ResNet34.
extends: fbank80.yaml

verification: {embedding_size: 256}
