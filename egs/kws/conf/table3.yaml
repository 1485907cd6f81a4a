# The RFN paper's Table 3: 140 runs.
# `paper_by_speakers` holds Kim et al.'s own figures, on Speech Commands v0.01.
title: "Table 3: keyword spotting by number of training speakers"
seeds: [0, 1, 2, 3, 4]
num_speakers: [50, 100, 200, 1000]
num_speakers_for:
  demo: [2, 4, 8, 12]
  speech_commands_small: &small [25, 50, 100, 150]
  speech_commands_v2_small: *small
config_for:
  speech_commands_small: protocol_small.yaml
  speech_commands_v2_small: protocol_small.yaml
paper: {corpus: speech_commands, config: paper.yaml}
rows:
  - label: Baseline
    method: vanilla
    paper_by_speakers:
      50: {overall: 72.5, std: 0.3}
      100: {overall: 80.5, std: 0.5}
      200: {overall: 86.9, std: 0.5}
      1000: {overall: 92.3, std: 0.4}
  - label: Mixup
    method: mixup
    paper_by_speakers:
      50: {overall: 70.5, std: 0.5}
      100: {overall: 79.7, std: 0.4}
      200: {overall: 87.9, std: 0.4}
      1000: {overall: 93.3, std: 0.4}
  - label: CrossGrad
    method: crossgrad
    paper_by_speakers:
      50: {overall: 73.7, std: 0.8}
      100: {overall: 81.1, std: 0.5}
      200: {overall: 87.2, std: 0.2}
      1000: {overall: 92.6, std: 0.2}
  - label: CSD
    method: csd
    paper_by_speakers:
      50: {overall: 73.4, std: 0.5}
      100: {overall: 80.9, std: 0.6}
      200: {overall: 87.5, std: 0.5}
      1000: {overall: 92.8, std: 0.3}
  - label: RFN
    method: rfn
    paper_by_speakers:
      50: {overall: 76.6, std: 0.6}
      100: {overall: 82.3, std: 0.6}
      200: {overall: 87.8, std: 0.6}
      1000: {overall: 92.4, std: 0.3}
  - label: IFN (λ = 0)
    method: ifn
    paper_by_speakers:
      50: {overall: 71.1, std: 1.1}
      100: {overall: 77.9, std: 0.7}
      200: {overall: 85.3, std: 0.3}
      1000: {overall: 90.9, std: 0.3}
  - label: LN (λ = 1)
    method: ln
    paper_by_speakers:
      50: {overall: 72.7, std: 0.8}
      100: {overall: 80.8, std: 0.7}
      200: {overall: 86.5, std: 0.3}
      1000: {overall: 92.4, std: 0.2}
