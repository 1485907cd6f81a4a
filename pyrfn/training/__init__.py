"""Configuration, the one training loop, checkpoints and evaluation."""
