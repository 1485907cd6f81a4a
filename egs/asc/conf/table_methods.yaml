# The paper's methods, resnorm and dir at their defaults, RFN's variants, and one combination.
title: Every method
seeds: [0, 1, 2]
backbone: bcresnet1
rows:
  - {method: vanilla}
  - {method: rfn}
  - {method: ifn}
  - {method: ln}
  - {method: relaxed_in}
  - {method: global_norm}
  - {method: global_freqnorm}
  - {method: pcen}
  - {method: mixup}
  - {method: mixstyle}
  - {method: freq_mixstyle}
  - {method: bin}
  - {method: bifn}
  - {method: csd}
  - {method: crossgrad}
  - {method: resnorm}
  - {method: dir}
  - {method: rfn, label: rfn towards BN, tag: bn, set: methods.rfn.towards=bn}
  - {method: rfn, label: rfn towards GN, tag: gn, set: methods.rfn.towards=gn}
  - {method: rfn, label: rfn towards identity, tag: identity, set: methods.rfn.towards=identity}
  - {method: rfn, label: rfn with learned λ, tag: learned, set: methods.rfn.learnable=true}
  - {method: rfn+freq_mixstyle+dir}
