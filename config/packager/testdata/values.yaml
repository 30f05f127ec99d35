image:
  repository: example.test:5000/operator
  tag: "1.10"
  pullPolicy: Always
nodeImage: example.test/tools:2
imagePullSecrets:
  - name: "007"
settings:
  nodeSelector:
    node-role.kubernetes.io/worker: ""
  agent:
    enabled: true
  storage:
    hostPath:
      maxSize: 5000000000
    s3:
      endpoint: https://s3.example.test:9000
      bucket: "123"
      prefix: "{{ .Release.Name }}: #1 é\n---\nkind: Secret"
      region: "no"
      credentialsSecret: "1e3"
manager:
  replicas: 2
  resources:
    requests:
      cpu: 0.5
    limits:
      memory: 1Gi
  nodeSelector:
    infra: ""
  tolerations:
    - key: infra
      operator: Exists
  priorityClassName: high
  podAnnotations:
    sidecar.istio.io/inject: "false"
  logLevel: debug
serviceAccounts:
  manager:
    annotations:
      eks.amazonaws.com/role-arn: arn:aws:iam::012345678901:role/manager
  runner:
    annotations:
      eks.amazonaws.com/role-arn: arn:aws:iam::012345678901:role/runner
proxy:
  httpsProxy: http://me:pa$$word@proxy.example.test:3128
  noProxy: "*.example.test,.svc"
