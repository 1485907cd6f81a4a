# The paper's front end, with a schedule sized for 320 training clips.
features:
  kind: logmel
  sample_rate: 16000
  num_bins: 256
  window_ms: 130
  hop_ms: 30
  fft_size: 4096

augment:
  crop_seconds: 3 # the random crop takes the place of the paper's time shift

train:
  epochs: 240 # a plain network is worse on validation clips after 120, and no better after 480
  batch_size: 16
  learning_rate: 0.05
  warmup_fraction: 0.05
  momentum: 0.9
  weight_decay: 0.001

methods:
  crossgrad: {step_size: 10000} # the default of 10 barely moves these features
  dir: {domains: [A]}

backbones: # most larger networks need fewer epochs, and fewer bins keep them to minutes
  bcresnet8: {features: {num_bins: 64}, train: {epochs: 120}}
  cpresnet: # with each band's mean, it fails on microphones that it has not heard
    input_norm: mean
    features: {num_bins: 64}
    augment: {specaugment: {masks: 2, frequency_width: 10, time_width: 12}}
  cpmobile: {train: {epochs: 100}}
  cnn_trad_fpool3: # it has no norm of its own, and learns so few clips by heart
    input_norm: mean
    augment: {specaugment: {masks: 2, frequency_width: 6, time_width: 12}}
    train: {epochs: 80}
  fast_resnet34: {train: {epochs: 80}}
  resnet34: # it too learns the clips by heart, and with masks it needs many epochs
    augment: {specaugment: {masks: 2, frequency_width: 6, time_width: 12}}
    train: {epochs: 160}
  ecapa_tdnn: {features: {num_bins: 64}, train: {epochs: 30}}
  pretrained:
    augment: {crop_seconds: null} # whole clips, so that the encoder hears each once
