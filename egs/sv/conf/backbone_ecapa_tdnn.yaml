# Laid over a corpus's settings for ECAPA-TDNN.
extends: fbank80.yaml

verification: {embedding_size: 192}
