# A full rebuild each night, besides those that the writer starts by itself.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - cron-job.yaml
