# The machines of a distributed search. Anyone who reaches Ray's ports can run code on them.
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: keima}
spec:
  rayVersion: 2.61.0
  headGroupSpec:
    serviceType: ClusterIP
    # With no cores to give, it gets no worker, and is free for a master.
    rayStartParams: {num-cpus: "0", include-dashboard: "false", disable-usage-stats: "true"}
    template:
      metadata:
        labels: {sidecar.istio.io/inject: "false"}
      spec:
        automountServiceAccountToken: false
        securityContext:
          runAsNonRoot: true
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray
            image: keima-cpu
            resources:
              limits: {cpu: "4", memory: 8Gi}
            # KubeRay's own probes need wget and Ray's dashboard.
            readinessProbe: {tcpSocket: {port: 6379}, initialDelaySeconds: 30}
            livenessProbe: {tcpSocket: {port: 6379}, initialDelaySeconds: 30}
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
  workerGroupSpecs:
    - groupName: rollouts
      replicas: 4
      minReplicas: 0
      maxReplicas: 100
      rayStartParams: {num-cpus: "16", node-manager-port: "6380"}
      template:
        metadata:
          labels: {sidecar.istio.io/inject: "false"}
        spec:
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray
              image: keima-cpu
              resources:
                limits: {cpu: "16", memory: 16Gi}
              readinessProbe: {tcpSocket: {port: 6380}, initialDelaySeconds: 30}
              livenessProbe: {tcpSocket: {port: 6380}, initialDelaySeconds: 30}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
    # They offer no cores, so that only network workers come here.
    - groupName: networks
      replicas: 2
      minReplicas: 0
      maxReplicas: 50
      rayStartParams: {num-cpus: "0", num-gpus: "1", node-manager-port: "6380"}
      template:
        metadata:
          labels: {sidecar.istio.io/inject: "false"}
        spec:
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray
              image: keima-cuda
              resources:
                limits: {cpu: "2", memory: 8Gi, nvidia.com/gpu: "1"}
              readinessProbe: {tcpSocket: {port: 6380}, initialDelaySeconds: 30}
              livenessProbe: {tcpSocket: {port: 6380}, initialDelaySeconds: 30}
              securityContext:
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
          tolerations: [{key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}]
---
# Only the cluster's own pods, and those of pipeline runs in this namespace, may reach it.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: keima-ray}
spec:
  podSelector:
    matchLabels: {ray.io/cluster: keima}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {ray.io/cluster: keima}
    - from:
        - podSelector:
            matchExpressions: [{key: pipeline/runid, operator: Exists}]
      ports: [{port: 10001}]
