# Serves the versions in ranker/ on a volume. No cluster has run this file: see docs/deploying.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ranker
spec:
  replicas: 2
  selector:
    matchLabels: {app: ranker}
  template:
    metadata:
      labels: {app: ranker}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8502"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      # This must be longer than the delay and the drain together.
      terminationGracePeriodSeconds: 45
      containers:
        - name: tflow
          image: registry.example.com/tflow:v1.0.0
          env:
            - {name: MODEL_NAME, value: ranker}
            - {name: MODEL_BASE_PATH, value: /models}
          args:
            - --metrics-listen=:8502
            - --shutdown-delay=10s
            - --drain-timeout=30s
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: http, containerPort: 8501}
            - {name: metrics, containerPort: 8502}
          # The metrics port opens at once, so a long load does not look like a dead process.
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
          resources:
            requests: {cpu: "2", memory: 2Gi}
            # The old and the new version are in memory together during an update.
            limits: {memory: 4Gi}
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: models, mountPath: /models, readOnly: true}
      volumes:
        - name: models
          persistentVolumeClaim: {claimName: models, readOnly: true}
---
apiVersion: v1
kind: Service
metadata:
  name: ranker
spec:
  selector: {app: ranker}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
    - {name: http, port: 8501, targetPort: http}
