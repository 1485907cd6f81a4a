# Chosen across the chapters of validation readers; docs/backbones.md has the figures.
extends: few_speakers.yaml

backbones:
  fast_resnet34: # it keeps its mean subtraction, as the paper's baseline
    augment: {speeds: [0.9, 1, 1.1]}
    verification: {margin: 0.2, margin_ramp: [0.2, 0.6]}
    train: {epochs: 40, batch_size: 32, learning_rate: 2e-3}
  cnn_trad_fpool3: # its dense layer ties each weight to a moment, so short crops waste fewer
    input_norm: none
    features: {num_bins: 80}
    augment: {crop_seconds: 0.3, speeds: [0.8, 0.9, 1, 1.1, 1.2]}
    train: {epochs: 40}
  cpresnet:
    input_norm: none # each band's mean tells much of a voice where the microphone seldom changes
    augment: {speeds: [0.9, 1, 1.1]}
    train: {epochs: 40, batch_size: 32}
  bcresnet8:
    input_norm: none
    train: {epochs: 40, learning_rate: 2e-3}
  resnet34:
    input_norm: none
    augment: {speeds: [0.9, 1, 1.1]}
    train: {epochs: 50}
