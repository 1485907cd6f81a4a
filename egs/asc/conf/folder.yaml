# Your own recordings. Stage 1 derives the crop, the shift, the batch size and the learning rate.
features: {num_bins: 128, window_ms: 64, hop_ms: 30, fft_size: 2048}

train:
  epochs: 40
