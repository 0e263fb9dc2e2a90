about: A Job adopts a hand-written Workload that lacks the API server's defaults, and gives back the quota of pods that are done.
anchors:
  - &api kueue.x-k8s.io/v1beta2
  - &ns "ns-${ID}"
  - &job {apiVersion: batch/v1, kind: Job, namespace: *ns}
  - &template {spec: {restartPolicy: Never, containers: [{name: c, image: pause, resources: {requests: {cpu: "0.5"}}}]}}
steps:
  - create:
      - {apiVersion: v1, kind: Namespace, metadata: {name: *ns}}
      - {apiVersion: *api, kind: ResourceFlavor, metadata: {name: "std-${ID}"}}
      - {apiVersion: *api, kind: ClusterQueue, metadata: {name: "q-${ID}"}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [{name: "std-${ID}", resources: [{name: cpu, nominalQuota: 2}]}]}]}}
      - {apiVersion: *api, kind: LocalQueue, metadata: {name: q, namespace: *ns}, spec: {clusterQueue: "q-${ID}"}}
      - {apiVersion: *api, kind: Workload, metadata: {name: ready-made, namespace: *ns}, spec: {queueName: q, podSets: [{name: main, count: 4, template: *template}]}}
      - {apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: *ns, labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/prebuilt-workload-name: ready-made}}, spec: {parallelism: 4, completions: 4, template: *template}}
  - expect: [{<<: *job, name: j, match: {spec: {suspend: false}}}]
  - status: [{<<: *job, name: j, with: {startTime: "${NOW}", active: 1, succeeded: 3}}]
  - expect:
      - {apiVersion: *api, kind: Workload, namespace: *ns, owner: j, match: {metadata: {name: ready-made}, status: {reclaimablePods: [{name: main, count: 3}]}}}
      - {apiVersion: *api, kind: ClusterQueue, name: "q-${ID}", match: {status: {flavorsUsage: [{resources: [{name: cpu, total: 500m}]}]}}}
