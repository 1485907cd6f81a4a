# For a network with no file of its own here. The finer bands let it tell a voice's harmonics apart.
features: {num_bins: 80}

verification: {margin: 0.2, margin_ramp: [0.2, 0.6]}
