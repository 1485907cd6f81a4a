# Table 4 on a few hundred training speakers with continuous speech.
features: {speech_only: false} # the paper takes whole recordings, in their own band

augment:
  telephone: 0
  crop_seconds: 2

verification: {margin: 0.2}

train:
  epochs: 60 # the baseline learns slowly, and is far from its end after 20
  max_per_label: 25 # in one epoch, so that a corpus with many clips of few speakers does not fill it
  learning_rate: 2e-3
  precision: float32

methods:
  mixstyle: {stages: null} # after every stage but the last

scoring:
  utterances_per_speaker: 5 # enough for the mean

backbones:
  fast_resnet34: # the paper's way, in place of what librispeech.yaml gives it
    augment: {speeds: []}
    verification: {margin_ramp: null}
    train: {batch_size: 64}
