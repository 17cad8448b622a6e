apiVersion: v1
kind: ServiceAccount
metadata: {name: keima}
---
# The permissions of the TrainJob launcher. KFP's own Role does not cover Trainer.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: keima}
rules:
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [create, get, patch, delete]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: keima}
subjects: [{kind: ServiceAccount, name: keima}]
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: keima}
---
# The permissions of any KFP task. In a multi-user install, bind the ClusterRole `kubeflow-edit` instead.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: keima-pipeline-runner}
subjects: [{kind: ServiceAccount, name: keima}]
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: pipeline-runner}
