# While this exists, the sandbox's agent for prod-europe fails to deploy anything new.
apiVersion: v1
kind: ConfigMap
metadata:
  name: outage
  namespace: prod-europe
