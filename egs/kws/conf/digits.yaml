extends: fsdd.yaml
