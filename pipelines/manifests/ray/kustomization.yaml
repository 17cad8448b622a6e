# Apply this where KubeRay is installed.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeflow
labels:
  - pairs: {app.kubernetes.io/part-of: keima}
resources: [cluster.yaml]
images:
  - {name: keima-cpu, newName: keima-cpu, newTag: latest}
  - {name: keima-cuda, newName: keima-cuda, newTag: latest}
