# Takes the place of a writer: fetch the store, import files from the claim recsvc-input, reindex and publish.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - job.yaml
