# The RFN paper's Table 1: 70 runs.
# `paper` holds Kim et al.'s own figures, on TAU 2020.
title: "Table 1: scene classification by device"
seeds: [0, 1, 2, 3, 4]
backbone: bcresnet8
set: backbones.cpresnet.input_norm=null # as in the paper, on any corpus
paper: {corpus: tau2020, config: paper.yaml}
rows:
  - label: Vanilla
    method: vanilla
    paper:
      overall: 68.9
      std: 0.8
      domains: {A: 79.6, B: 70.8, C: 74.3, S1: 69.8, S2: 66.2, S3: 72.8, S4: 63.6, S5: 63.3, S6: 59.2}
  - label: Global FreqNorm
    method: global_freqnorm
    paper:
      overall: 69.7
      std: 0.6
      domains: {A: 80.2, B: 72.2, C: 76.2, S1: 70.8, S2: 67.5, S3: 72.6, S4: 65.4, S5: 66.0, S6: 56.2}
  - label: PCEN
    method: pcen
    paper:
      overall: 69.0
      std: 0.7
      domains: {A: 75.6, B: 66.7, C: 66.3, S1: 69.0, S2: 67.0, S3: 73.6, S4: 68.1, S5: 68.3, S6: 66.7}
  - label: Mixup
    method: mixup
    paper:
      overall: 67.3
      std: 1.0
      domains: {A: 79.9, B: 70.3, C: 72.0, S1: 69.8, S2: 65.9, S3: 70.1, S4: 60.5, S5: 60.8, S6: 56.1}
  - label: MixStyle
    method: mixstyle
    paper:
      overall: 66.2
      std: 0.7
      domains: {A: 78.5, B: 70.0, C: 72.0, S1: 68.4, S2: 65.9, S3: 68.3, S4: 59.0, S5: 59.3, S6: 54.6}
  - label: BIN
    method: bin
    paper:
      overall: 66.8
      std: 1.5
      domains: {A: 76.9, B: 70.2, C: 71.4, S1: 67.3, S2: 65.6, S3: 69.6, S4: 60.4, S5: 62.2, S6: 57.6}
  - label: CSD
    method: csd
    paper:
      overall: 68.2
      std: 0.4
      domains: {A: 77.5, B: 71.4, C: 72.8, S1: 68.7, S2: 66.8, S3: 71.0, S4: 65.0, S5: 63.5, S6: 56.7}
  - label: RFN
    method: rfn
    paper:
      overall: 73.9
      std: 0.7
      domains: {A: 82.4, B: 73.2, C: 74.5, S1: 75.7, S2: 69.9, S3: 76.9, S4: 70.5, S5: 72.4, S6: 69.5}
  - label: IFN (λ = 0)
    method: ifn
    paper:
      overall: 71.5
      std: 1.2
      domains: {A: 77.1, B: 71.7, C: 67.8, S1: 73.0, S2: 71.1, S3: 74.8, S4: 69.8, S5: 70.9, S6: 67.4}
  - label: LN (λ = 1)
    method: ln
    paper:
      overall: 68.9
      std: 0.7
      domains: {A: 79.8, B: 71.9, C: 72.9, S1: 73.6, S2: 68.9, S3: 70.7, S4: 62.2, S5: 63.2, S6: 57.2}
  - label: Vanilla
    method: vanilla
    backbone: bcresnet1
    paper:
      overall: 59.7
      std: 1.3
      domains: {A: 73.3, B: 61.3, C: 64.9, S1: 61.0, S2: 58.3, S3: 66.7, S4: 51.8, S5: 51.3, S6: 48.5}
  - label: RFN
    method: rfn
    backbone: bcresnet1
    paper:
      overall: 63.7
      std: 0.9
      domains: {A: 75.2, B: 63.7, C: 64.0, S1: 62.8, S2: 61.2, S3: 68.0, S4: 58.3, S5: 63.0, S6: 57.2}
  - label: Vanilla
    method: vanilla
    backbone: cpresnet
    paper:
      overall: 68.2
      std: 0.4
      domains: {A: 78.1, B: 71.2, C: 73.4, S1: 68.3, S2: 65.9, S3: 68.7, S4: 64.8, S5: 64.8, S6: 58.5}
  - label: RFN
    method: rfn
    backbone: cpresnet
    paper:
      overall: 71.5
      std: 0.3
      domains: {A: 79.3, B: 70.9, C: 70.8, S1: 71.8, S2: 72.1, S3: 74.1, S4: 69.9, S5: 68.6, S6: 66.0}
