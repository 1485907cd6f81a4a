# How cnn_trad_fpool3 is trained: as in the speaker benchmark of Piratla et al.
features: {kind: mfcc, power: 1, log_offset: 1e-12} # TensorFlow's, from the Mel sums of magnitudes

train:
  optimiser: sgd
  schedule: constant
  warmup_fraction: 0
  learning_rate: 2e-3
  final_steps_per_epoch: 2.4 # 1,200 steps after 500 epochs
  final_learning_rate: 1e-4
  momentum: 0.9
  nesterov: true
  weight_decay: 0
