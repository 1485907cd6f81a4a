# The paper's settings. A report shows the paper's figures only beside runs that match this file, so
# make your changes in cnceleb.yaml or with --config.
extends: protocol.yaml

data:
  held_out_domains: [movie, singing]

train:
  epochs: 500
  batch_size: 200
  precision: float32
  distinct_labels: true # no speaker twice in a batch
  warmup_fraction: 0
  schedule: step
  step_epochs: 10
  step_factor: 0.95

methods:
  mixstyle: {stages: null} # after every stage but the last

scoring:
  backend: crops
  crops: 10
  crop_seconds: 4
  subtract_mean: false
  enrolment: joined
  min_targets: 120 # leaves out advertisement, play and recitation, as the paper does
