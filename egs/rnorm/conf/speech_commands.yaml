# One-second words, with under an hour of background audio.
extends: paper.yaml

features: {sample_rate: 16000}
ubm: {mixtures: 64}
