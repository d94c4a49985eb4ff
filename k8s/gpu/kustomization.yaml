apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../cpu]
patches:
  - {path: workers.yaml, target: {kind: RayCluster}}
