apiVersion: v1
kind: Namespace
metadata:
  name: genesis
  labels:
    pod-security.kubernetes.io/enforce: restricted
