# Every backbone, with the settings that it brings. docs/backbones.md has the figures.
title: Backbones
columns: summary
set: >- # by backbone and not by row, so that --backbone cuts no other network short
  scoring.utterances_per_speaker=5 backbones.ecapa_tdnn.train.epochs=4
rows:
  - {backbone: bcresnet1, method: vanilla}
  - {backbone: bcresnet8, method: vanilla}
  - {backbone: cpresnet, method: vanilla}
  - {backbone: cpmobile, method: vanilla}
  - {backbone: cnn_trad_fpool3, method: vanilla}
  - {backbone: fast_resnet34, method: vanilla}
  - {backbone: resnet34, method: vanilla}
  - {backbone: ecapa_tdnn, method: vanilla, label: vanilla (cut short)}
  - {backbone: whisper_tiny, method: vanilla}
  - {backbone: whisper_base, method: vanilla}
  - {backbone: wav2vec2_base, method: vanilla}
