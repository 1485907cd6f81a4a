# Your own data directories get the paper's settings.
extends: paper.yaml
