# It has no login, so it is not exposed: `keima cluster ui` forwards a port to it.
apiVersion: v1
kind: Service
metadata: {name: keima-mlflow}
spec:
  selector: {app: keima-mlflow}
  ports: [{name: http, port: 5000}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: keima-mlflow}
spec:
  strategy: {type: Recreate}  # two servers must not both make the tables
  selector:
    matchLabels: {app: keima-mlflow}
  template:
    metadata:
      # KFP's pods have no sidecar, so one here would turn them away.
      labels: {app: keima-mlflow, sidecar.istio.io/inject: "false"}
    spec:
      serviceAccountName: keima
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: mlflow
          image: keima-cpu
          # The server stores the artifacts itself, so that its clients need no S3 credentials.
          command: [mlflow, server, --serve-artifacts, --workers=2]
          env:
            - {name: MLFLOW_HOST, value: 0.0.0.0}
            - {name: MLFLOW_PORT, value: "5000"}
            - name: MLFLOW_SERVER_ALLOWED_HOSTS
              value: keima-mlflow:*,localhost:*,127.0.0.1:*
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            - name: MLFLOW_BACKEND_STORE_URI
              value: postgresql+psycopg2://mlflow@keima-postgres:5432/mlflow
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: keima-postgres, key: password}
          envFrom:
            - configMapRef: {name: keima-mlflow}
            - secretRef: {name: keima-s3, optional: true}
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          # It holds the artifacts if there is no bucket. Files also reach it through this pod.
          volumeMounts: [{name: keima, mountPath: /keima}]
      volumes: [{name: keima, persistentVolumeClaim: {claimName: keima}}]
