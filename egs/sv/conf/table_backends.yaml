# For one finished or imported run, given as --backbone. Nothing is trained.
title: Back ends for a finished network
seeds: [0]
set: scoring.backend=cosine scoring.subtract_mean=true scoring.utterances_per_speaker=15
rows:
  - {method: vanilla, label: Cosine, tag: plain, set: scoring.subtract_mean=false}
  - {method: vanilla, label: Mean subtraction}
  - {method: vanilla, label: AS-norm, tag: asnorm, set: scoring.norm=asnorm}
  - {method: vanilla, label: PLDA, tag: plda, set: scoring.backend=plda}
