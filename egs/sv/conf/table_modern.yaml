# Today's speaker networks, each with and without RFN.
title: "ECAPA-TDNN and ResNet34, by genre"
seeds: [0, 1, 2]
config: wespeaker_small.yaml
config_for: {cnceleb: wespeaker.yaml}
rows:
  - {backbone: ecapa_tdnn, method: vanilla}
  - {backbone: ecapa_tdnn, method: rfn}
  - {backbone: resnet34, method: vanilla}
  - {backbone: resnet34, method: rfn}
