# One network and one budget for every method. Add --tune N to give each N trials as well.
title: Benchmark
seeds: [0, 1, 2]
seeds_for: {fsdd: [0]} # it trains a run for each speaker left out
backbone: bcresnet1
set: data.validation=auto
rows:
  - {method: vanilla}
  - {method: cmvn}
  - {method: ln}
  - {method: ifn}
  - {method: rfn}
  - {method: freq_mixstyle}
  - {method: filter_augment}
  - {method: mixup}
  - {method: swad}
  - {method: group_dro}
  - {method: dann}
  - {method: coral}
