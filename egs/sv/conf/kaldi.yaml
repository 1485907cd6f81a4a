extends: folder.yaml
