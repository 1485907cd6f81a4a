# Every backbone, with the settings that it brings. docs/backbones.md has the figures.
title: Backbones
columns: summary
set: >- # by backbone and not by row, so that --backbone cuts no other network short
  scoring.utterances_per_speaker=5
  backbones.resnet34.train.epochs=4 backbones.ecapa_tdnn.train.epochs=4 backbones.wav2vec2_base.train.epochs=1
rows:
  - {backbone: bcresnet1, method: vanilla}
  - {backbone: bcresnet8, method: vanilla}
  - {backbone: cpresnet, method: vanilla}
  - {backbone: cpmobile, method: vanilla}
  - {backbone: cnn_trad_fpool3, method: vanilla}
  - {backbone: fast_resnet34, method: vanilla}
  - {backbone: resnet34, method: vanilla, label: vanilla (cut short)}
  - {backbone: ecapa_tdnn, method: vanilla, label: vanilla (cut short)}
  - {backbone: whisper_tiny, method: vanilla}
  - {backbone: whisper_base, method: vanilla}
  - {backbone: wav2vec2_base, method: vanilla, label: vanilla (cut short)}
