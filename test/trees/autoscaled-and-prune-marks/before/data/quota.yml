$schema: /openshift/quota-1.yml
quotas: [{ name: compute, resources: { limits: { cpu: 4, memory: 8Gi } } }]
