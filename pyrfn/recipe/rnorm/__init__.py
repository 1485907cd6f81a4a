"""The steps of `egs/rnorm`. A system gives raw scores, and each row of a table normalises them."""
