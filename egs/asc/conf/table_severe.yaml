# The RFN paper's severe case (its section 4.2): the real devices B and C are unseen too.
# `paper` holds Kim et al.'s own figures, on TAU 2020.
title: "Severe case: trained on A, S1, S2 and S3"
set: data.train_domains=[A, S1, S2, S3]
seeds: [0, 1, 2, 3, 4]
backbone: bcresnet8
paper: {corpus: tau2020, config: paper.yaml}
rows:
  - label: Vanilla
    method: vanilla
    tag: severe
    paper:
      domains: {B: 41.4, C: 54.2}
  - label: RFN
    method: rfn
    tag: severe
    paper:
      domains: {B: 49.2, C: 62.0}
