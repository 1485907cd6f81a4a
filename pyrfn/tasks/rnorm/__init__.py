"""The steps of `egs/rnorm`: a background model, raw scores, and their normalisation."""
