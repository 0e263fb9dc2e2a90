apiVersion: v1
kind: ConfigMap
metadata:
  name: lease-hints
  namespace: barn
data:
  a: "1"
