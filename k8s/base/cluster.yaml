apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: genesis
  annotations:
    # The containers' commands are ours, and KubeRay's `ray start` is in KUBERAY_GEN_RAY_START_CMD.
    ray.io/overwrite-container-cmd: "true"
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token, secretName: genesis}
  enableInTreeAutoscaling: true
  autoscalerOptions:
    version: v2
    idleTimeoutSeconds: 300
    securityContext: &confined
      allowPrivilegeEscalation: false
      capabilities: {drop: [ALL]}
  workerGroupSpecs: []
  headGroupSpec:
    # With no CPUs of its own, the head keeps its cores for the planner, the stores and memory.
    rayStartParams: {num-cpus: "0"}
    template:
      metadata:
        annotations:
          prometheus.io/scrape: "true"
          prometheus.io/port: "9464"
      spec:
        terminationGracePeriodSeconds: 60
        # User namespaces are forbidden here, so tests run under Landlock, which needs no privilege.
        securityContext:
          runAsNonRoot: true
          runAsUser: 1000
          fsGroup: 1000
          fsGroupChangePolicy: OnRootMismatch
          seccompProfile: {type: RuntimeDefault}
        containers:
          - name: ray-head
            image: genesis:cpu
            securityContext: *confined
            command: [tini, --, bash, -c]
            args:
              - |
                # With this file in HOME, Ray does not ask metadata services which cloud it is on.
                echo '{}' > ~/ray_bootstrap_config.yaml
                ulimit -n 65536
                eval "$KUBERAY_GEN_RAY_START_CMD" &
                timeout 300 genesis models pull embedded:sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
                until ray health-check --address 127.0.0.1:6379 2>/dev/null; do sleep 2; done
                exec genesis up --address auto --listen 0.0.0.0:7443 --foreground
            env:
              - {name: GENESIS_HOME, value: /data/home}
              - {name: XDG_CACHE_HOME, value: /data/cache}
              - {name: GENESIS_METRICS_LISTEN, value: "0.0.0.0:9464"}
              - name: GENESIS_TOKEN
                valueFrom:
                  secretKeyRef: {name: genesis, key: genesis_token}
            ports:
              - {name: gcs-server, containerPort: 6379}
              - {name: grpc, containerPort: 7443}
              - {name: peers, containerPort: 7444}
              - {name: genesis-metrics, containerPort: 9464}
            startupProbe:
              tcpSocket: {port: grpc}
              periodSeconds: 5
              failureThreshold: 60
            readinessProbe:
              tcpSocket: {port: grpc}
            livenessProbe:
              httpGet: {path: /metrics, port: genesis-metrics}
              periodSeconds: 30
              timeoutSeconds: 10
              failureThreshold: 4
            resources:
              requests: {cpu: "4", memory: 12Gi}
              limits: {cpu: "4", memory: 12Gi}
            volumeMounts:
              - {name: home, mountPath: /data}
        volumes:
          - name: home
            persistentVolumeClaim: {claimName: genesis-home}
