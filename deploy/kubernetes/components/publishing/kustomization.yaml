# The writer publishes its store, and gets it back if its volume is lost. Needs the Secret recsvc-object-store.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: writer.yaml
