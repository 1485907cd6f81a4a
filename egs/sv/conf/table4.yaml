# The RFN paper's Table 4: 25 runs.
# `paper` holds Kim et al.'s own figures, on CN-Celeb.
title: "Table 4: speaker verification by genre"
seeds: [0, 1, 2, 3, 4]
seeds_for: {ravdess: [0, 1, 2], librispeech: [0, 1, 2]}
config_for: {ravdess: miniature.yaml, librispeech: miniature.yaml}
paper: {corpus: cnceleb, config: paper.yaml}
rows:
  - label: Baseline
    method: vanilla
    paper:
      overall: 14.5
      std: 0.4
      domains:
        {drama: 13.1, entertainment: 14.6, interview: 11.4, live_broadcast: 13.8,
         speech: 5.7, vlog: 7.6, movie: 18.4, singing: 28.7}
  - label: Mixup
    method: mixup
    paper:
      overall: 14.1
      std: 0.2
      domains:
        {drama: 13.9, entertainment: 14.3, interview: 10.7, live_broadcast: 12.0,
         speech: 4.6, vlog: 6.3, movie: 16.8, singing: 28.9}
  - label: MixStyle
    method: mixstyle
    paper:
      overall: 14.0
      std: 0.3
      domains:
        {drama: 14.2, entertainment: 14.2, interview: 11.1, live_broadcast: 13.0,
         speech: 5.5, vlog: 7.0, movie: 19.7, singing: 28.1}
  - label: BIN
    method: bin
    paper:
      overall: 15.0
      std: 0.6
      domains:
        {drama: 14.1, entertainment: 15.5, interview: 12.2, live_broadcast: 14.0,
         speech: 5.3, vlog: 8.4, movie: 18.3, singing: 29.5}
  - label: RFN
    method: rfn
    paper:
      overall: 13.4
      std: 0.3
      domains:
        {drama: 11.9, entertainment: 13.5, interview: 10.1, live_broadcast: 12.9,
         speech: 4.1, vlog: 7.2, movie: 18.7, singing: 27.4}
