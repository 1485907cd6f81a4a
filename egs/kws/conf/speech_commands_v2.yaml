extends: speech_commands.yaml
