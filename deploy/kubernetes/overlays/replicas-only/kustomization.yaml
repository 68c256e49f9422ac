# No writer: a Job publishes, and replicas serve.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../../base
components:
  - ../../components/import-job
  - ../../components/replicas
patches:
  - patch: "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: recsvc}, $patch: delete}"
  - patch: "{apiVersion: v1, kind: Service, metadata: {name: recsvc}, $patch: delete}"
