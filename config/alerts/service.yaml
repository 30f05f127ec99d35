apiVersion: v1
kind: Service
metadata:
  name: node-observability-operator-alerts
spec:
  selector:
    app.kubernetes.io/name: node-observability-operator
  ports:
    - name: alerts
      port: 9443
      targetPort: 9443
