# Whether the digital silence that pads a short clip misleads RFN. Without padding, training repeats
# the clip, and testing takes it as it is.
title: Padding with silence, and without
seeds: [0, 1, 2]
seeds_for: {fsdd: [0]}
backbone: bcresnet1
set: data.validation=auto
rows:
  - {method: vanilla}
  - {method: rfn}
  - {method: vanilla, label: "vanilla, unpadded", tag: unpadded, set: features.pad_to_seconds=0}
  - {method: rfn, label: "rfn, unpadded", tag: unpadded, set: features.pad_to_seconds=0}
