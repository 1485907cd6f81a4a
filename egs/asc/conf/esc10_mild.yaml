extends: esc10.yaml
