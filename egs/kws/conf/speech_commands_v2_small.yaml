extends: speech_commands_small.yaml
