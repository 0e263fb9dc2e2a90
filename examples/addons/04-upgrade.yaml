# Editing the config starts the rollout.
apiVersion: addon.open-cluster-management.io/v1beta1
kind: AddOnDeploymentConfig
metadata:
  name: log-shipper
  namespace: fleet
spec:
  customizedVariables:
    - name: VERSION
      value: "2.0"
