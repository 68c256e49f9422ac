# One writer with its own volume. It needs the Secret recsvc-tokens: see docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - writer.yaml
  - network-policy.yaml
configMapGenerator:
  # Any setting of `recsvc serve`. A change restarts the pods.
  - name: recsvc
    literals:
      - RECSVC_STORE=/data/store
      - RECSVC_LISTEN=0.0.0.0:50051
      - RECSVC_PROBE_LISTEN=0.0.0.0:50052
      - RECSVC_METRICS_LISTEN=0.0.0.0:9090
