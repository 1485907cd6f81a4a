"""Ways of adapting a classifier without labels. Those for speakers are in `scoring.adaptation`."""
