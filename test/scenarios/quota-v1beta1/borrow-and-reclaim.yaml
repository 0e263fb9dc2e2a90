about: Where v1beta1 is stored, a Job borrows from its cohort, passes a check and is preempted, and keeps its one Workload throughout.
anchors:
  - &api kueue.x-k8s.io/v1beta1
  - &ns "ns-${ID}"
  - &wl {apiVersion: *api, kind: Workload, namespace: *ns}
  - &lq {apiVersion: *api, kind: LocalQueue, namespace: *ns}
  - &cq {apiVersion: *api, kind: ClusterQueue}
  - &job {apiVersion: batch/v1, kind: Job, namespace: *ns}
  - &active {status: {conditions: [{type: Active, status: "True"}]}}
  - &quota [{coveredResources: [cpu], flavors: [{name: "std-${ID}", resources: [{name: cpu, nominalQuota: 2}]}]}]
steps:
  - create:
      - {apiVersion: v1, kind: Namespace, metadata: {name: *ns}}
      - {apiVersion: *api, kind: ResourceFlavor, metadata: {name: "std-${ID}"}, spec: {nodeLabels: {pool: blue}}}
      - {apiVersion: *api, kind: WorkloadPriorityClass, metadata: {name: "high-${ID}"}, value: 100}
      - {apiVersion: *api, kind: AdmissionCheck, metadata: {name: "gate-${ID}"}, spec: {controllerName: example.com/gate}}
      - {apiVersion: *api, kind: ClusterQueue, metadata: {name: "a-${ID}"}, spec: {cohort: "c-${ID}", admissionChecks: ["gate-${ID}"], flavorFungibility: {whenCanBorrow: Borrow}, namespaceSelector: {}, resourceGroups: *quota}}
      - {apiVersion: *api, kind: ClusterQueue, metadata: {name: "b-${ID}"}, spec: {cohort: "c-${ID}", preemption: {reclaimWithinCohort: Any}, flavorFungibility: {whenCanPreempt: Preempt}, namespaceSelector: {}, resourceGroups: *quota}}
      - {apiVersion: *api, kind: LocalQueue, metadata: {name: a, namespace: *ns}, spec: {clusterQueue: "a-${ID}"}}
      - {apiVersion: *api, kind: LocalQueue, metadata: {name: b, namespace: *ns}, spec: {clusterQueue: "b-${ID}"}}
  - expect: [{<<: *cq, name: "a-${ID}", match: {status: {conditions: [{type: Active, reason: AdmissionCheckInactive}]}}}]
  - status: [{apiVersion: *api, kind: AdmissionCheck, name: "gate-${ID}", conditions: [{type: Active, status: "True", reason: Active}]}]
  - expect: [{<<: *lq, name: a, match: *active}, {<<: *lq, name: b, match: *active}]

  # An old CRD prunes the execution limit and the newer container fields. Neither may look like a mismatch.
  - create:
      - apiVersion: batch/v1
        kind: Job
        metadata: {name: borrower, namespace: *ns, labels: {kueue.x-k8s.io/queue-name: a, kueue.x-k8s.io/max-exec-time-seconds: "3600"}}
        spec:
          suspend: true
          template:
            spec:
              restartPolicy: Never
              containers: [{name: c, image: pause, ports: [{containerPort: 80}], securityContext: {appArmorProfile: {type: RuntimeDefault}}, resources: {requests: {cpu: 3000m}}}]
  - expect: [{<<: *wl, owner: borrower, match: {status: {admission: {clusterQueue: "a-${ID}"}, admissionChecks: [{name: "gate-${ID}", state: Pending}], conditions: [{type: PodsReady, status: "False"}]}}}]
  - save: [{<<: *wl, owner: borrower, path: metadata.uid, as: UID}]
  - status: [{<<: *wl, owner: borrower, with: {admissionChecks: [{name: "gate-${ID}", state: Ready, message: "", lastTransitionTime: "${NOW}"}]}}]
  - expect:
      - {<<: *job, name: borrower, match: {spec: {suspend: false, template: {spec: {nodeSelector: {pool: blue}}}}}}
      - {<<: *cq, name: "a-${ID}", match: {status: {flavorsUsage: [{resources: [{name: cpu, total: "3", borrowed: "1"}]}]}}}
      - {<<: *lq, name: a, match: {status: {admittedWorkloads: 1, flavorUsage: [{resources: [{name: cpu, total: "3"}]}]}}}

  - create: [{apiVersion: batch/v1, kind: Job, metadata: {name: lender, namespace: *ns, labels: {kueue.x-k8s.io/queue-name: b, kueue.x-k8s.io/priority-class: "high-${ID}"}}, spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: c, image: pause, resources: {requests: {cpu: 2}}}]}}}}]
  - expect:
      - {<<: *job, name: lender, match: {spec: {suspend: false}}}
      - {<<: *wl, owner: lender, match: {spec: {priority: 100, priorityClassName: "high-${ID}", priorityClassSource: kueue.x-k8s.io/workloadpriorityclass}}}
      - {<<: *job, name: borrower, match: {spec: {suspend: true, template: {spec: {nodeSelector: null}}}}}
      - {<<: *wl, owner: borrower, match: {metadata: {uid: "${UID}", generation: 1}, status: {admission: null, conditions: [{type: Evicted, reason: Preempted}, {type: QuotaReserved, reason: WaitingForQuota}]}}}
      - {apiVersion: v1, kind: Event, namespace: *ns, count: 1, match: {reason: EvictedDueToPreempted, involvedObject: {apiVersion: *api, uid: "${UID}"}}}
  - patch: [{apiVersion: *api, kind: WorkloadPriorityClass, name: "high-${ID}", with: {value: 50}}]
  - expect: [{<<: *wl, owner: lender, match: {spec: {priority: 50}}}]
