apiVersion: v1
kind: Namespace
metadata:
  name: minio
---
apiVersion: v1
kind: Secret
metadata:
  name: minio
  namespace: minio
stringData:
  MINIO_ROOT_USER: "{{.Store.AccessKey}}"
  MINIO_ROOT_PASSWORD: "{{.Store.SecretKey}}"
---
apiVersion: v1
kind: Service
metadata:
  name: minio
  namespace: minio
spec:
  clusterIP: {{.Address.Addr}}
  selector: {app: minio}
  ports:
    - {name: http, port: {{.Address.Port}}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: minio
  namespace: minio
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: minio}
  template:
    metadata:
      labels: {app: minio}
    spec:
      nodeName: {{.Node}}
      enableServiceLinks: false
      terminationGracePeriodSeconds: 2
      containers:
        - name: minio
          image: {{.Image}}
          args: [server, /data, "--address=:{{.Address.Port}}"]
          envFrom:
            - secretRef: {name: minio}
          env:
            - {name: MINIO_BROWSER, value: "off"}
            - {name: MINIO_UPDATE, value: "off"}
          ports:
            - {name: http, containerPort: {{.Address.Port}}}
          readinessProbe:
            httpGet: {path: /minio/health/cluster, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 10
          volumeMounts:
            - {name: data, mountPath: /data}
      volumes:
        - name: data
          hostPath: {path: /var/lib/minio, type: DirectoryOrCreate}
