# The R-Norm paper's Table 1, then controls that show where the gain comes from.
title: "Table 1: score normalisation"
rows:
  - {method: none, label: None}
  - {method: znorm, label: z-norm}
  - {method: tnorm, label: t-norm}
  # Twin Gaussian Processes, with their parameters chosen by cross-validation.
  - {method: rnorm, label: "R-Norm, Ideal 1", tag: ideal1, set: rnorm.regressor=tgp}
  - {method: rnorm, label: "R-Norm, Ideal 2", tag: ideal2, set: rnorm.ideal=2}
  # The paper used its TGP code's "default parameters". These are the likeliest.
  - method: rnorm
    label: Ideal 1, fixed parameters
    tag: ideal1_fixed
    set: rnorm.gamma_x=0.2 rnorm.gamma_y=2e-6 rnorm.regulariser=1e-3
  - method: rnorm
    label: Ideal 2, fixed parameters
    tag: ideal2_fixed
    set: rnorm.ideal=2 rnorm.gamma_x=0.2 rnorm.gamma_y=2e-6 rnorm.regulariser=1e-3
  - {method: rnorm, label: "R-Norm, all chosen"}

  - {method: standardise, label: Standardised per probe}
  - {method: rnorm, label: Ridge regression, tag: ridge, set: rnorm.regressor=ridge}
  - {method: asnorm, label: Adaptive s-norm}
  - {method: none, label: Development audio enrolled, tag: more, set: enrol_development=true}
  - {method: standardise, label: "Enrolled, standardised", tag: more, set: enrol_development=true}
