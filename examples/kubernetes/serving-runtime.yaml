# A KServe runtime for SavedModels. An InferenceService chooses it with `runtime: tflow`.
# No cluster has run this file: see docs/deploying.md.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: tflow
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /monitoring/prometheus/metrics
  supportedModelFormats:
    - {name: tensorflow, version: "1"}
    - {name: tensorflow, version: "2"}
  protocolVersions: [v1, grpc-v1, v2, grpc-v2]
  containers:
    - name: kserve-container
      image: registry.example.com/tflow:v1.0.0
      # KServe fills in the name, and copies the numbered versions to /mnt/models.
      args:
        - --model_name={{.Name}}
        - --model_base_path=/mnt/models
        - --rest_api_port=8080
        - --port=9000
        - --shutdown-delay=5s
        - --drain-timeout=20s
      resources:
        requests: {cpu: "1", memory: 2Gi}
        limits: {memory: 2Gi}
      securityContext:
        runAsNonRoot: true
        allowPrivilegeEscalation: false
        capabilities:
          drop: [ALL]
