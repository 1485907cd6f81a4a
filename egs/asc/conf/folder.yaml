# Your own recordings. Stage 1 derives the rate, the crop, the batches and the epochs from them. A
# value that you write here is used instead. These features are for 16 kHz, and follow another rate.
features: {num_bins: 128, window_ms: 64, hop_ms: 30, fft_size: 2048}

train:
  learning_rate: 0.05 # lowered along with a derived batch of under 16; any other rate is used as it is

methods:
  crossgrad: {step_size: 10000} # the default of 10 barely moves these features
