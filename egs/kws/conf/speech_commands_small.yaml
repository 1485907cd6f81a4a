# For a copy with under 1,000 training speakers, on two cores.
extends: protocol.yaml

train:
  epochs: 25
  batch_size: 32

backbones: # the deeper networks need fewer epochs
  bcresnet1: {train: {epochs: 60}}
  bcresnet8: {train: {epochs: 12}}
  cpresnet: {train: {epochs: 15}}
  fast_resnet34: {train: {epochs: 10}}
  resnet34: {train: {epochs: 4}}
  ecapa_tdnn: {train: {epochs: 4}}
  cnn_trad_fpool3: # it learns so few clips by heart, unless they are varied
    input_norm: mean
    features: {kind: logmel, power: 2, log_offset: 1e-6}
    augment:
      speed_change: 0.15
      specaugment: {masks: 2, frequency_width: 6, time_width: 12}
    train:
      epochs: 70
      optimiser: adamw
      nesterov: false
      learning_rate: 1e-3
      weight_decay: 0.05
      schedule: cosine
      warmup_fraction: 0.05
      final_steps_per_epoch: 0
