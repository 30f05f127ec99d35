resources:
  - role.yaml
  - manager.yaml
  - runner.yaml
  - users.yaml
