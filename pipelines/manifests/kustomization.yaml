# The resources that every run needs. `trainer/` adds those for multi-node training.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeflow
labels:
  - pairs: {app.kubernetes.io/part-of: keima}
resources: [account.yaml, volume.yaml, postgres.yaml, mlflow.yaml]
images:
  - {name: keima-cpu, newName: keima-cpu, newTag: latest}
patches:
  - path: placement.yaml
    target: {kind: Deployment|StatefulSet}
configMapGenerator:
  - name: keima-mlflow
    literals: [MLFLOW_ARTIFACTS_DESTINATION=s3://keima/mlflow]
