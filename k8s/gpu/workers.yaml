- op: add
  path: /spec/headGroupSpec/template/spec/containers/0/env/-
  value: {name: GENESIS_GPUS_ON_DEMAND, value: "true"}

# A pod for each vLLM replica, started when a goal needs the model. Give it vllm_gpus GPUs.
- op: add
  path: /spec/workerGroupSpecs/-
  value:
    groupName: gpu
    replicas: 0
    minReplicas: 0
    maxReplicas: 4
    # No CPUs, so that sandboxes never keep a GPU pod running.
    rayStartParams: {num-cpus: "0"}
    template:
      spec:
        restartPolicy: Never
        automountServiceAccountToken: false
        tolerations:
          - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        securityContext:
          runAsNonRoot: true
          runAsUser: 1000
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray-worker
            image: genesis:gpu
            securityContext:
              allowPrivilegeEscalation: false
              capabilities: {drop: [ALL]}
            command: [tini, --, bash, -c]
            args: ['ulimit -n 65536; eval "$KUBERAY_GEN_RAY_START_CMD"']
            env:
              - name: HF_TOKEN
                valueFrom:
                  secretKeyRef: {name: genesis, key: hf_token, optional: true}
            resources:
              requests: {cpu: "4", memory: 32Gi, ephemeral-storage: 100Gi}
              limits: {cpu: "4", memory: 32Gi, nvidia.com/gpu: 1}
