$schema: /openshift/limitrange-1.yml
name: resource-limits
limits: [{ type: Container, default: { cpu: 500m } }]
