about: Deleting a running Job removes its Workload and lets the next Job start.
origin: checked against Kueue ff69552e on Kubernetes 1.34
needs: [garbagecollector]
anchors:
  - &api kueue.x-k8s.io/v1beta2
  - &ns "ns-${ID}"
  - &admitted [{type: QuotaReserved, status: "True", reason: QuotaReserved}, {type: Admitted, status: "True", reason: Admitted}]
  - &wl {apiVersion: *api, kind: Workload, namespace: *ns}
  - &cq {apiVersion: *api, kind: ClusterQueue}
  - &lq {apiVersion: *api, kind: LocalQueue, namespace: *ns}
  - &job {apiVersion: batch/v1, kind: Job, namespace: *ns}
  - &active {status: {conditions: [{type: Active, status: "True", reason: Ready}]}}
  - &running {status: {conditions: *admitted}}
steps:
  - create:
      - {apiVersion: v1, kind: Namespace, metadata: {name: *ns}}
      - {apiVersion: *api, kind: ResourceFlavor, metadata: {name: "std-${ID}"}}
      - {apiVersion: *api, kind: ClusterQueue, metadata: {name: "q-${ID}"}, spec: {namespaceSelector: {}, resourceGroups: [{coveredResources: [cpu], flavors: [{name: "std-${ID}", resources: [{name: cpu, nominalQuota: 2}]}]}]}}
      - {apiVersion: *api, kind: LocalQueue, metadata: {name: q, namespace: *ns}, spec: {clusterQueue: "q-${ID}"}}
  - expect: [{<<: *lq, name: q, match: *active}]
  - create: [{apiVersion: batch/v1, kind: Job, metadata: {name: a, namespace: *ns, labels: {kueue.x-k8s.io/queue-name: q}}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: pause, resources: {requests: {cpu: 2}}}]}}}}]
  - expect: [{<<: *wl, owner: a, match: *running}]
  - create: [{apiVersion: batch/v1, kind: Job, metadata: {name: b, namespace: *ns, labels: {kueue.x-k8s.io/queue-name: q}}, spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: pause, resources: {requests: {cpu: 1}}}]}}}}]
  - expect:
      - {<<: *wl, owner: b, match: {status: {conditions: [{type: QuotaReserved, status: "False", reason: WaitingForQuota}], admission: null}}}
      - {<<: *job, name: b, match: {spec: {suspend: true}}}
    hold: 2
  - delete: [{<<: *job, name: a}]
  - expect:
      - {<<: *job, name: b, match: {spec: {suspend: false}}}
      - {<<: *cq, name: "q-${ID}", match: {status: {pendingWorkloads: 0, reservingWorkloads: 1, admittedWorkloads: 1, flavorsUsage: [{name: "std-${ID}", resources: [{name: cpu, total: "1"}]}]}}}
  # The cluster's garbage collector can take half a minute to notice a new CRD.
  - expect: [{<<: *wl, owner: a, absent: true}]
    after: 30
