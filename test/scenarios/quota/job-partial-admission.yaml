about: A Job shrinks to the least parallelism that it allows, and gets its own back when it is stopped.
anchors:
  - &api kueue.x-k8s.io/v1beta2
  - &ns "ns-${ID}"
  - &wl {apiVersion: *api, kind: Workload, namespace: *ns}
  - &job {apiVersion: batch/v1, kind: Job, namespace: *ns}
steps:
  - create:
      - {apiVersion: v1, kind: Namespace, metadata: {name: *ns}}
      - {apiVersion: *api, kind: ResourceFlavor, metadata: {name: "std-${ID}"}}
      - {apiVersion: *api, kind: ClusterQueue, metadata: {name: "q-${ID}"}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [{name: "std-${ID}", resources: [{name: cpu, nominalQuota: 2}]}]}]}}
      - {apiVersion: *api, kind: LocalQueue, metadata: {name: q, namespace: *ns}, spec: {clusterQueue: "q-${ID}"}}
      - apiVersion: batch/v1
        kind: Job
        metadata:
          name: j
          namespace: *ns
          labels: {kueue.x-k8s.io/queue-name: q}
          annotations: {kueue.x-k8s.io/job-min-parallelism: "2", kueue.x-k8s.io/job-completions-equal-parallelism: "true"}
        spec: {parallelism: 5, completions: 5, completionMode: Indexed, template: {spec: {restartPolicy: Never, containers: [{name: c, image: pause, ports: [{containerPort: 80}], resources: {limits: {cpu: 1000m}}}]}}}
  - expect: [{<<: *job, name: j, match: {spec: {suspend: false, parallelism: 2, completions: 2}}}]
  - save: [{<<: *wl, owner: j, path: metadata.uid, as: UID}]
  - patch: [{<<: *wl, owner: j, with: {spec: {active: false}}}]
  - expect:
      - {<<: *job, name: j, match: {spec: {suspend: true, parallelism: 5, completions: 5}}}
      - {<<: *wl, owner: j, match: {metadata: {uid: "${UID}"}, status: {admission: null}}}
