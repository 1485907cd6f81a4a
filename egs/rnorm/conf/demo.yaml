extends: speech_commands.yaml

ubm: {mixtures: 16, iterations: 4}
cohort: {top: 10}
