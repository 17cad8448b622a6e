# The pods of a TrainJob. The launcher gives their image, command, number, size and placement.
# NCCL variables go here.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: TrainingRuntime
metadata:
  name: keima
  labels: {trainer.kubeflow.org/framework: torch}
spec:
  mlPolicy:
    torch: {}
  template:
    spec:
      replicatedJobs:
        - name: node
          template:
            metadata:
              labels: {trainer.kubeflow.org/trainjob-ancestor-step: trainer}
            spec:
              backoffLimit: 0  # one node cannot rejoin alone: the launcher replaces the whole job
              template:
                metadata:
                  labels: {sidecar.istio.io/inject: "false"}
                spec:
                  restartPolicy: Never
                  serviceAccountName: keima
                  automountServiceAccountToken: false
                  terminationGracePeriodSeconds: 60
                  securityContext:
                    runAsNonRoot: true
                    seccompProfile: {type: RuntimeDefault}
                  containers:
                    - name: node
                      image: keima-cuda
                      env:
                        - {name: KEIMA_TERMINATION_LOG, value: /dev/termination-log}
                        # How long nodes wait for each other. A podGroupPolicy starts them together.
                        - {name: PET_RDZV_CONF, value: timeout=7200}
                      envFrom: [{secretRef: {name: keima-mlflow, optional: true}}]
                      terminationMessagePolicy: FallbackToLogsOnError
                      securityContext:
                        allowPrivilegeEscalation: false
                        capabilities: {drop: [ALL]}
                      volumeMounts:
                        - {name: keima, mountPath: /keima}
                        - {name: shm, mountPath: /dev/shm}
                  volumes:
                    - {name: keima, persistentVolumeClaim: {claimName: keima}}
                    - {name: shm, emptyDir: {medium: Memory}}
