apiVersion: batch/v1
kind: CronJob
metadata:
  name: recsvc-reindex
spec:
  schedule: "0 3 * * *"
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 2
      activeDeadlineSeconds: 43200
      template:
        metadata:
          labels:
            app.kubernetes.io/name: recsvc
            app.kubernetes.io/component: reindex
            recsvc-client: "true"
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
          containers:
            # It only asks and waits. The writer builds, since pods never share a store's files.
            - name: reindex
              image: recsvc
              args: [reindex, --full, "--server=recsvc:50051"]
              env:
                - name: RECSVC_TOKEN
                  valueFrom: {secretKeyRef: {name: recsvc-tokens, key: admin}}
              resources:
                requests: {cpu: 50m, memory: 256Mi}
                limits: {memory: 256Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: {drop: [ALL]}
