# The paper's settings. A report shows the paper's figures only beside runs that match this file, so
# make your changes in speech_commands.yaml or with --config.
extends: protocol.yaml

train:
  epochs: 500
  batch_size: 100
  round_steps: once # 500 × clips ÷ 100 steps in all
  precision: float32
