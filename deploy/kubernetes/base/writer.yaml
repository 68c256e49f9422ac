apiVersion: v1
kind: Service
metadata:
  name: recsvc
spec:
  selector:
    app.kubernetes.io/name: recsvc
    app.kubernetes.io/component: writer
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recsvc
spec:
  # A second writer would have a store of its own. For more reads, add replicas.
  replicas: 1
  serviceName: recsvc
  selector:
    matchLabels:
      app.kubernetes.io/name: recsvc
      app.kubernetes.io/component: writer
  template:
    metadata:
      labels:
        app.kubernetes.io/name: recsvc
        app.kubernetes.io/component: writer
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
      terminationGracePeriodSeconds: 45
      containers:
        - name: recsvc
          image: recsvc
          args: [serve]
          envFrom:
            - configMapRef: {name: recsvc}
          env:
            - name: RECSVC_READ_TOKEN
              valueFrom: {secretKeyRef: {name: recsvc-tokens, key: read}}
            - name: RECSVC_WRITE_TOKEN
              valueFrom: {secretKeyRef: {name: recsvc-tokens, key: write}}
            - name: RECSVC_ADMIN_TOKEN
              valueFrom: {secretKeyRef: {name: recsvc-tokens, key: admin}}
          ports:
            - {name: grpc, containerPort: 50051}
            - {name: probes, containerPort: 50052}
            - {name: metrics, containerPort: 9090}
          startupProbe:
            grpc: {port: 50052, service: readiness}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 900
          readinessProbe:
            grpc: {port: 50052, service: readiness}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            grpc: {port: 50052, service: liveness}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Calls go on arriving until the pod's removal from the Service has spread.
            preStop: {sleep: {seconds: 5}}
          resources:
            # There is a worker for each core of the limit. The memory must cover a rebuild too.
            requests: {cpu: 1, memory: 4Gi}
            limits: {cpu: 2, memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
