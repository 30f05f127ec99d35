resources:
  - role.yaml
  - manager.yaml
  - runner.yaml
  - users.yaml
  - readers.yaml
