# A few dozen training speakers, or a few hundred with little audio each, on two cores.
extends: protocol.yaml

features: {speech_only: true}

augment:
  crop_seconds: 1
  telephone: 0.3

train:
  epochs: 20
  batch_size: 64

scoring:
  top: 10

backbones: # the larger the network, the fewer epochs it is given
  bcresnet1: {augment: {speeds: [0.9, 1, 1.1]}, train: {batch_size: 32, epochs: 50}}
  bcresnet8: {augment: {speeds: [0.9, 1, 1.1]}, train: {batch_size: 32, epochs: 10}}
  cpresnet: {train: {epochs: 15}}
  resnet34: {train: {batch_size: 32}}
  pretrained: {train: {epochs: 4}}
