apiVersion: apps/v1
kind: Deployment
metadata:
  name: recsvc-dask-worker
spec:
  replicas: 4
  selector:
    matchLabels:
      app.kubernetes.io/name: recsvc
      app.kubernetes.io/component: dask-worker
  template:
    metadata:
      labels:
        app.kubernetes.io/name: recsvc
        app.kubernetes.io/component: dask-worker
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
      containers:
        - name: worker
          image: recsvc
          command: [dask, worker]
          args:
            - tcp://recsvc-dask:8786
            - --host=$(POD_IP)
            - --no-dashboard
            - --dashboard-address=$(POD_IP):8787
            - --nthreads=1  # Compiled code holds the interpreter lock.
            - --memory-limit=2GiB
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          readinessProbe:
            httpGet: {path: /health, port: 8787}
          resources:
            requests: {cpu: 1, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
