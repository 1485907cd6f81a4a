# For a copy of TAU with under 2,000 training clips.
extends: esc10.yaml

train: {epochs: 30}
