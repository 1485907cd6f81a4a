# Compares settings for miniature.yaml without the test speakers. Give it LibriSpeech's dev-clean as
# the corpus, and put the best row's settings in that file.
title: Training settings for Table 4 in miniature
config: miniature.yaml
set: >-
  augment.noise={data: generated_noise, snr_db: [5, 25]} augment.reverb.data=generated_rooms
rows:
  - {method: rfn, label: No augmentation, tag: none}
  - {method: rfn, label: Speeds, tag: speeds, set: "augment.speeds=[0.9, 1, 1.1]"}
  - method: rfn
    label: SpecAugment
    tag: masks
    set: "augment.specaugment={masks: 1, frequency_width: 8, time_width: 20}"
  - method: rfn
    label: Rooms and noise
    tag: sounds
    set: augment.noise.probability=0.5 augment.reverb.probability=0.3
  - method: rfn
    label: Speeds, rooms and noise
    tag: speeds_sounds
    set: augment.speeds=[0.9, 1, 1.1] augment.noise.probability=0.5 augment.reverb.probability=0.3
