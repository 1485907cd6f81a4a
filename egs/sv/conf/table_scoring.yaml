# Rows that differ only in their scoring share one training, so a seed trains two networks.
title: Scoring, beside an untrained network
seeds: [0, 1, 2]
set: scoring.backend=cosine scoring.subtract_mean=true
rows:
  - {method: vanilla, label: Baseline}
  - {method: rfn, label: RFN}
  - {method: vanilla, label: Untrained, tag: untrained, set: train.epochs=0}
  - {method: vanilla, label: "Baseline, AS-norm", tag: asnorm, set: scoring.norm=asnorm}
  - {method: rfn, label: "RFN, AS-norm", tag: asnorm, set: scoring.norm=asnorm}
  - {method: vanilla, label: "Baseline, PLDA", tag: plda, set: scoring.backend=plda}
  - {method: rfn, label: "RFN, PLDA", tag: plda, set: scoring.backend=plda}
