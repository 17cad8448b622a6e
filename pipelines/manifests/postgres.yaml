apiVersion: v1
kind: Service
metadata: {name: keima-postgres}
spec:
  selector: {app: keima-postgres}
  ports: [{name: tcp-postgres, port: 5432}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: keima-postgres}
spec:
  serviceName: keima-postgres
  selector:
    matchLabels: {app: keima-postgres}
  template:
    metadata:
      labels: {app: keima-postgres, sidecar.istio.io/inject: "false"}
    spec:
      serviceAccountName: keima
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 999
        fsGroup: 999
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: postgres
          image: postgres:15.14-bookworm
          env:
            - {name: POSTGRES_USER, value: mlflow}
            - {name: PGDATA, value: /var/lib/postgresql/data/mlflow}
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef: {name: keima-postgres, key: password}
          readinessProbe:
            exec: {command: [pg_isready, --host, 127.0.0.1]}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
