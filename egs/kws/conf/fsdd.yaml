# A small network on log-Mel features up to 4 kHz, which is all that FSDD's 8 kHz audio holds.
backbone: bcresnet1

features:
  kind: logmel
  sample_rate: 16000
  pad_to_seconds: 1
  window_ms: 30
  hop_ms: 10
  fft_size: 512
  num_bins: 40
  low_hz: 20
  high_hz: 4000

augment:
  crop_seconds: 1
  shift_seconds: 0.1

train:
  epochs: 40 # four times as many gain under a point on validation clips
  batch_size: 32
  learning_rate: 0.1
