extends: few_speakers.yaml

scoring:
  min_targets: 20 # an actor has only two neutral tests
