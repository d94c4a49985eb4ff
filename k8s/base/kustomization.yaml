# The head, its volume and what surrounds it. An overlay adds the workers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: genesis
resources: [namespace.yaml, volume.yaml, cluster.yaml, service.yaml, network-policy.yaml]

# Create secrets.env beside this file first; docs/cluster.md says how. Git ignores it.
secretGenerator:
  - name: genesis
    envs: [secrets.env]
    options: {disableNameSuffixHash: true}
