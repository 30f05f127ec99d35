apiVersion: apps/v1
kind: Deployment
metadata:
  name: node-observability-operator
  labels:
    app.kubernetes.io/name: node-observability-operator
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: node-observability-operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: node-observability-operator
    spec:
      serviceAccountName: node-observability-operator
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: manager
          image: node-observability-operator
          imagePullPolicy: IfNotPresent
          command: [manager]
          args:
            - --metrics-bind-address=:8443
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
          ports:
            - name: probes
              containerPort: 8081
            - name: metrics
              containerPort: 8443
          livenessProbe:
            httpGet:
              path: /healthz
              port: probes
            periodSeconds: 20
            timeoutSeconds: 5
          readinessProbe:
            httpGet:
              path: /readyz
              port: probes
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 10m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
