# The canary goes first. The others follow one at a time, and a single failure halts them.
apiVersion: addon.open-cluster-management.io/v1beta1
kind: AddOnDeploymentConfig
metadata:
  name: log-shipper
  namespace: fleet
spec:
  customizedVariables:
    - name: VERSION
      value: "1.0"
---
apiVersion: addon.open-cluster-management.io/v1beta1
kind: ClusterManagementAddOn
metadata:
  name: log-shipper
spec:
  defaultConfigs:
    # Declaring this kind has Tender hash the configs. Without it, that is the job of the add-on's own manager.
    - group: addon.open-cluster-management.io
      resource: addontemplates
      name: __reserved_no_default__
  installStrategy:
    type: Placements
    placements:
      - name: everywhere
        namespace: fleet
        configs:
          - group: addon.open-cluster-management.io
            resource: addondeploymentconfigs
            name: log-shipper
            namespace: fleet
        rolloutStrategy:
          type: Progressive
          progressive:
            mandatoryDecisionGroups:
              - groupName: canary
            maxConcurrency: 1
            maxFailures: 0
            progressDeadline: 10m
