apiVersion: v1
kind: Service
metadata:
  name: recsvc-replicas
spec:
  # Headless, so that a gRPC client sees every replica and can spread its calls.
  clusterIP: None
  selector:
    app.kubernetes.io/name: recsvc
    app.kubernetes.io/component: replica
  ports:
    - {name: grpc, port: 50051, appProtocol: grpc}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: recsvc-replicas
spec:
  # Cluster DNS and gRPC clients may each keep the list of pods for 30 seconds, so old pods stay that long.
  minReadySeconds: 60
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: recsvc
      app.kubernetes.io/component: replica
  template:
    metadata:
      labels:
        app.kubernetes.io/name: recsvc
        app.kubernetes.io/component: replica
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: recsvc
              app.kubernetes.io/component: replica
      containers:
        - name: recsvc
          image: recsvc
          args: [serve, --follow=$(STORE_URL)]
          envFrom:
            - configMapRef: {name: recsvc}
            - secretRef: {name: recsvc-object-store}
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
            requests: {cpu: 2, memory: 2Gi, ephemeral-storage: 5Gi}
            limits: {cpu: 2, memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
