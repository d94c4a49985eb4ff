# Each CPU takes one sandbox worker. They keep nothing that matters.
- op: add
  path: /spec/workerGroupSpecs/-
  value:
    groupName: cpu
    replicas: 1
    minReplicas: 1
    maxReplicas: 16
    rayStartParams: {}
    template:
      spec:
        restartPolicy: Never
        automountServiceAccountToken: false
        securityContext:
          runAsNonRoot: true
          runAsUser: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray-worker
            image: genesis:cpu
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
            command: [tini, --, bash, -c]
            args: ['ulimit -n 65536; eval "$KUBERAY_GEN_RAY_START_CMD"']
            resources:
              requests: {cpu: "4", memory: 12Gi, ephemeral-storage: 20Gi}
              limits: {cpu: "4", memory: 12Gi}
