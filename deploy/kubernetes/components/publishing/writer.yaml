apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recsvc
spec:
  template:
    spec:
      initContainers:
        - name: restore
          image: recsvc
          args: [restore, $(STORE_URL), --if-lost]
          envFrom:
            - configMapRef: {name: recsvc}
            - secretRef: {name: recsvc-object-store}
          resources:
            requests: {cpu: 1, memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      containers:
        - name: recsvc
          args: [serve, --publish=$(STORE_URL), "--advertise=recsvc:50051"]
          envFrom:
            - configMapRef: {name: recsvc}
            - secretRef: {name: recsvc-object-store}
