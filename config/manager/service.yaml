apiVersion: v1
kind: Service
metadata:
  name: node-observability-operator-metrics
  labels:
    app.kubernetes.io/name: node-observability-operator
spec:
  selector:
    app.kubernetes.io/name: node-observability-operator
  ports:
    - name: metrics
      port: 8443
      targetPort: metrics
