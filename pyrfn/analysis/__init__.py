"""Where a domain shows in features and activations: probes, t-SNE maps and a diagnosis."""
