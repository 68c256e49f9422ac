# Read-only replicas of what is published. Needs the Secret recsvc-object-store.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - replicas.yaml
  - scaling.yaml
