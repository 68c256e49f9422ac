# A Dask cluster for `recsvc reindex --scheduler tcp://recsvc-dask:8786`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - scheduler.yaml
  - workers.yaml
  - network-policy.yaml
