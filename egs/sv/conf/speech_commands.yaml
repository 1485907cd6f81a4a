# One-second words of a few hundred speakers, on two cores.
extends: protocol.yaml

data:
  held_out_domains: ["no", "off", "on", stop, "yes"]

features: {speech_only: true}

augment:
  crop_seconds: 1
  telephone: 0.3

train:
  epochs: 20
  batch_size: 64

scoring:
  top: 30 # about a tenth of the cohort
