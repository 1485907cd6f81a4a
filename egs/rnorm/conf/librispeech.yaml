# Read speech, with a few hours of background audio at most.
extends: speech_commands.yaml
