# WeSpeaker's loss, augmentation and averaging, with the optimiser and schedule of the corpus.
augment:
  speeds: [0.9, 1, 1.1] # each makes a new speaker
  noise_or_reverb: 0.6 # with --noise-dir or --reverb-dir
  noise:
    snr_db: [0, 15]
    snr_db_by_name: {speech: [10, 30], music: [5, 15]} # as MUSAN names its files

verification:
  loss: aam_softmax
  scale: 32
  margin: 0.2
  margin_ramp: [0.1267, 0.26] # from the start of epoch 20 to that of epoch 40, of 150

train:
  keep: average

backbones:
  resnet34: {input_norm: mean} # WeSpeaker's way, in place of what librispeech.yaml gives it
