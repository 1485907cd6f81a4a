# The RFN paper's settings (its section 4.1). A report shows the paper's figures only beside runs
# that match this file, so make your changes in tau2020.yaml or with --config.
features:
  kind: logmel
  sample_rate: 16000
  num_bins: 256
  window_ms: 130
  hop_ms: 30
  fft_size: 4096 # not published

augment:
  crop_seconds: null # whole clips
  shift_seconds: 1.5
  specaugment: {masks: 2, frequency_width: 40, time_width: 80}

# For BC-ResNet-8 and CP-ResNet.
train:
  epochs: 100
  batch_size: 64
  precision: float32
  learning_rate: 0.06
  warmup_fraction: 0.05 # five epochs
  schedule: cosine
  momentum: 0.9
  weight_decay: 0.001

backbones:
  bcresnet1:
    augment:
      specaugment: {masks: 0}
    train: {batch_size: 100, learning_rate: 0.1}
  cpresnet: # in place of its own optimiser
    train: {optimiser: sgd, learning_rate: 0.06, weight_decay: 0.001}

methods:
  crossgrad: {step_size: 10000} # the default of 10 barely moves these features
  rfn: {relaxation: 0.5}
  mixstyle: {stages: null} # after every stage but the last
  freq_mixstyle: {stages: null, probability: 0.5, alpha: 0.1} # at every site, like RFN
  dir: {domains: [A]} # the other devices are coloured already
