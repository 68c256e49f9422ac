apiVersion: batch/v1
kind: Job
metadata:
  name: recsvc-import
spec:
  backoffLimit: 2
  # Once it is gone, the next apply runs it again.
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels:
        app.kubernetes.io/name: recsvc
        app.kubernetes.io/component: import
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      restartPolicy: Never
      initContainers:
        - &step
          name: restore
          image: recsvc
          args: [restore, $(STORE_URL), --if-lost]
          envFrom:
            - configMapRef: {name: recsvc}
            - secretRef: {name: recsvc-object-store}
          resources:
            requests: {cpu: 2, memory: 4Gi, ephemeral-storage: 10Gi}
            limits: {cpu: 2, memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: input, mountPath: /input, readOnly: true}
        - <<: *step
          name: documents
          args: [import, documents, /input/documents.jsonl, --no-reindex]
        - <<: *step
          name: purchases
          args: [import, purchases, /input/purchases.csv, --no-reindex]
        - <<: *step
          name: reindex
          args: [reindex]
      containers:
        - <<: *step
          name: publish
          args: [publish, $(STORE_URL)]
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
        - name: input
          persistentVolumeClaim: {claimName: recsvc-input, readOnly: true}
