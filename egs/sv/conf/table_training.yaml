# Compares settings for miniature.yaml without the test speakers. Give it LibriSpeech's dev-clean as
# the corpus, and put the best row's settings in that file. Every row hears as many seconds of audio.
title: Training settings for Table 4 in miniature
config: miniature.yaml
set: >-
  train.epochs=10 augment.crop_seconds=1 augment.speeds=[1]
  augment.noise={data: generated_noise, snr_db: [5, 25], probability: 0}
  augment.reverb={data: generated_rooms, probability: 0}
rows:
  - {method: rfn, label: Crops of 1 s, tag: short}
  - {method: rfn, label: Crops of 2 s, tag: long, set: train.epochs=5 augment.crop_seconds=2}
  - {method: rfn, label: "1 s, speeds", tag: speeds, set: "augment.speeds=[0.9, 1, 1.1]"}
  - method: rfn
    label: 1 s, rooms and noise
    tag: sounds
    set: augment.noise.probability=0.5 augment.reverb.probability=0.3
