# The paper's tables on a small copy: this undoes what speech_commands_small.yaml adds to the protocol.
backbones:
  cnn_trad_fpool3:
    input_norm: null
    features: {kind: mfcc, power: 1, log_offset: 1e-12}
    augment:
      speed_change: 0
      specaugment: {masks: 0, frequency_width: 40, time_width: 80}
    train:
      epochs: 25
      optimiser: sgd
      nesterov: true
      learning_rate: 2e-3
      weight_decay: 0
      schedule: constant
      warmup_fraction: 0
      final_steps_per_epoch: 2.4
