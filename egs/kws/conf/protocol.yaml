# What every corpus shares: the speaker benchmark of Piratla et al., which the RFN paper follows.
extends: backbone_cnn_trad_fpool3.yaml
backbone: cnn_trad_fpool3
sites: input

features: # 40 × 98 for a second
  sample_rate: 16000
  pad_to_seconds: 1
  window_ms: 30
  hop_ms: 10
  centre: false
  fft_size: 512
  num_bins: 40
  low_hz: 20
  high_hz: 4000

augment:
  crop_seconds: 1
  shift_seconds: 0.1
  shift_fill: zeros
  noise: {probability: 0.8, max_gain: 0.1}

train:
  sampling: replacement

methods:
  rfn: {relaxation: 0.5}
  crossgrad:
    symmetric: false
    alpha: 0.5
    step_size: 10000 # not published; the best in `--table crossgrad`, on validation speakers

runtime:
  checkpoint_seconds: 30 # one is 66 MB, and an epoch can be a dozen steps
