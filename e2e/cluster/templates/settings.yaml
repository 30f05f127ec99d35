apiVersion: v1
kind: Secret
metadata:
  name: minio
  namespace: {{ .Namespace }}
stringData:
  AWS_ACCESS_KEY_ID: "{{ .Store.AccessKey }}"
  AWS_SECRET_ACCESS_KEY: "{{ .Store.SecretKey }}"
---
apiVersion: nodeobservability.olm.openshift.io/v1alpha2
kind: NodeObservability
metadata:
  name: cluster
  labels:
    {{ .Label }}: ""
spec:
  storage:
    s3:
      endpoint: {{ .Store.Endpoint }}
      bucket: {{ .Store.Bucket }}
      credentialsSecret: minio
