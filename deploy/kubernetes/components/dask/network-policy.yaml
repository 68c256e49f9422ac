# Dask runs any code that it is sent, so only the pods that build may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: recsvc-dask
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: recsvc
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [dask-scheduler, dask-worker]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              app.kubernetes.io/name: recsvc
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [dask-scheduler, dask-worker, writer, import]}
