# Chooses CrossGrad's step size without the test speakers. Put the best one in protocol.yaml.
title: CrossGrad's step size, on the validation speakers
set: data.test=validation
num_speakers: [50]
num_speakers_for: {demo: [12]}
config_for:
  speech_commands_small: protocol_small.yaml
  speech_commands_v2_small: protocol_small.yaml
rows:
  - {method: crossgrad, label: step 10, tag: step10, set: methods.crossgrad.step_size=10}
  - {method: crossgrad, label: step 300, tag: step300, set: methods.crossgrad.step_size=300}
  - {method: crossgrad, label: step 10000, tag: step10000, set: methods.crossgrad.step_size=10000}
