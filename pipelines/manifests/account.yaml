apiVersion: v1
kind: ServiceAccount
metadata: {name: keima}
---
# The permissions of the TrainJob launcher and of the exit task. KFP's own Role does not cover Trainer.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: keima}
rules:
  - {apiGroups: [trainer.kubeflow.org], resources: [trainjobs], verbs: [create, get, list, patch, delete]}
  - {apiGroups: [trainer.kubeflow.org], resources: [trainingruntimes], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [list]}
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [get, list]}
  # In a multi-user install, a task needs these to start another run as this account.
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [keima], verbs: [create]}
  - {apiGroups: [""], resources: [serviceaccounts], resourceNames: [keima], verbs: [use]}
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
