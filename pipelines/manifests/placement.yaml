# Where the MLflow and PostgreSQL pods run. A run's pods follow the recipe's `cluster` settings.
- {op: add, path: /spec/template/spec/nodeSelector, value: {}}  # {pool: general}
- {op: add, path: /spec/template/spec/tolerations, value: []}  # [{key: spot, operator: Exists}]
- {op: add, path: /spec/template/spec/imagePullSecrets, value: []}  # [{name: registry}]
