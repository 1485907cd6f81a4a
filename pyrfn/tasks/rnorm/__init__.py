"""R-Norm's task: a background model, raw scores, and their normalisation."""
