apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: recsvc
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: recsvc
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {recsvc-client: "true"}
      ports:
        - port: grpc
    - from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
      ports:
        - port: metrics
