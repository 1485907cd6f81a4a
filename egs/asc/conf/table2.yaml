# The RFN paper's Table 2: channel-wise methods, then their frequency-wise counterparts.
# `paper` holds Kim et al.'s own figures, on TAU 2020.
title: "Table 2: channel-wise against frequency-wise methods"
columns: summary
seeds: [0, 1, 2, 3, 4]
backbone: bcresnet8
paper: {corpus: tau2020, config: paper.yaml}
rows:
  - label: Baseline
    method: vanilla
    paper: {seen: 72.3, unseen: 62.0, overall: 68.9, std: 0.8}
  - label: Global Norm
    method: global_norm
    paper: {seen: 71.8, unseen: 60.3, overall: 68.0, std: 0.7}
  - label: BIN
    method: bin
    paper: {seen: 70.2, unseen: 60.1, overall: 66.8, std: 1.5}
  - label: MixStyle
    method: mixstyle
    paper: {seen: 70.5, unseen: 57.6, overall: 66.2, std: 0.7}
  - label: Relaxed-IN
    method: relaxed_in
    paper: {seen: 72.9, unseen: 60.7, overall: 68.8, std: 0.6}
  - label: Global FreqNorm
    method: global_freqnorm
    paper: {seen: 73.2, unseen: 62.5, overall: 69.7, std: 0.6}
  - label: BIFN
    method: bifn
    paper: {seen: 72.0, unseen: 62.6, overall: 68.8, std: 1.0}
  - label: Freq-MixStyle
    method: freq_mixstyle
    paper: {seen: 73.2, unseen: 67.7, overall: 71.3, std: 0.9}
  - label: RFN
    method: rfn
    paper: {seen: 75.4, unseen: 70.8, overall: 73.9, std: 0.7}
