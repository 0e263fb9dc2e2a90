$schema: /openshift/namespace-1.yml
name: orchard
cluster:
  $ref: /cluster.yml
managedResourceTypes:
  - ConfigMap
openshiftResources:
  - provider: resource
    path: /configmap-lease-hints.yml
