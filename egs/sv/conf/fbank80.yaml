# The input that ECAPA-TDNN and ResNet34 were published for.
features: # Kaldi's
  kind: fbank
  num_bins: 80
  window: hamming
  window_ms: 25
  hop_ms: 10
  centre: false
  fft_size: 512
  low_hz: 20
  log_offset: 1.19e-7
