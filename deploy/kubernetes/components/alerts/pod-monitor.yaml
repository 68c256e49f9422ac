apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: recsvc
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: recsvc
  podMetricsEndpoints:
    - port: metrics
