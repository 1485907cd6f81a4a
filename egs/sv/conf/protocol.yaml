# What every corpus shares: the settings of Chung et al., which the RFN paper follows.
task: verification
backbone: fast_resnet34
input_norm: mean # the baseline's; a method that normalises the input takes its place

features:
  kind: logmel
  sample_rate: 16000
  window: hamming
  window_ms: 25
  hop_ms: 10
  fft_size: 512
  num_bins: 40

augment:
  crop_seconds: 2
  noise: {snr_db: [0, 15]} # with --noise-dir

verification: {loss: am_softmax, scale: 30, margin: 0.3, margin_ramp: null, embedding_size: 512}

train:
  optimiser: adam
  learning_rate: 1e-3
  weight_decay: 0
  max_per_label: 500

methods:
  rfn: {relaxation: 0.5}
