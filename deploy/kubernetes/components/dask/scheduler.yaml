apiVersion: v1
kind: Service
metadata:
  name: recsvc-dask
spec:
  selector:
    app.kubernetes.io/name: recsvc
    app.kubernetes.io/component: dask-scheduler
  ports:
    - {name: dask, port: 8786}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: recsvc-dask-scheduler
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      app.kubernetes.io/name: recsvc
      app.kubernetes.io/component: dask-scheduler
  template:
    metadata:
      labels:
        app.kubernetes.io/name: recsvc
        app.kubernetes.io/component: dask-scheduler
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
        - name: scheduler
          image: recsvc
          command: [dask, scheduler]
          args:
            - --host=$(POD_IP)
            - --no-dashboard
            - --dashboard-address=$(POD_IP):8787
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: dask, containerPort: 8786}
          readinessProbe:
            httpGet: {path: /health, port: 8787}
          resources:
            # What the workers are sent passes through here.
            requests: {cpu: 500m, memory: 2Gi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
