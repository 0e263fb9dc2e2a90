$schema: /openshift/namespace-1.yml
name: ledger
cluster:
  $ref: /cluster.yml
managedResourceTypes:
  - Secret
  - Deployment.apps
  - HorizontalPodAutoscaler.autoscaling
  - Service
  - ConfigMap
  - ClusterRole.rbac.authorization.k8s.io
  - PersistentVolumeClaim
openshiftResources:
  - provider: resource
    path: /secret-keys.yml
  - provider: resource
    path: /deployment-strat.yml
  - provider: resource
    path: /deployment-scaled.yml
  - provider: resource
    path: /horizontalpodautoscaler-scaled.yml
  - provider: resource
    path: /deployment-handover.yml
  - provider: resource
    path: /service-nullann.yml
  - provider: resource
    path: /configmap-extra.yml
  - provider: resource
    path: /clusterrole-sre-sum.yml
  - provider: resource
    path: /persistentvolumeclaim-disk.yml
managedResourceNames:
  - resource: ClusterRole.rbac.authorization.k8s.io
    resourceNames:
      - sre-sum
labels:
  pod-security.kubernetes.io/enforce: restricted
networkPoliciesAllow:
  - $ref: /namespace.yml
quota:
  $ref: /quota.yml
limitRanges:
  $ref: /limits.yml
