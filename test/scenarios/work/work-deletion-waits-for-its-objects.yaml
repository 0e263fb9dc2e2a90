about: A deleted Work keeps its finalizer while an applied object is held by a finalizer of its own, and goes after everything else has.
origin: checked against KubeFleet e160c1cd's work applier on Kubernetes 1.34
needs: [garbagecollector]
refs:
  - &work {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: Work, namespace: fleet-member-m1, name: "w-${ID}"}
  - &newWork {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: Work, metadata: {namespace: fleet-member-m1, name: "w-${ID}"}}
  - &appliedWork {cluster: member, apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: AppliedWork, name: "w-${ID}"}
  - &ns {apiVersion: v1, kind: Namespace, metadata: {name: "n-${ID}"}}
  - &meta {namespace: "n-${ID}", name: app}
  - &live {cluster: member, namespace: "n-${ID}", name: app}
  - &cm {apiVersion: v1, kind: ConfigMap, metadata: *meta}
  - &liveCm {<<: *live, apiVersion: v1, kind: ConfigMap}
  - &allApplied {type: Applied, status: "True", reason: AllManifestsApplied}
  - &isApplied {<<: *work, match: {status: {conditions: [*allApplied]}}}
  - &livePriority {cluster: member, apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, name: "p-${ID}"}
  - &deleting {metadata: {deletionTimestamp: {$regex: .}}}
steps:
  - {cluster: member, create: [*ns]}
  - create:
      - <<: *newWork
        spec: {workload: {manifests: [{<<: *cm, metadata: {<<: *meta, finalizers: [example.com/hold]}}, {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: "p-${ID}"}, value: 5}]}}
  - expect: [*isApplied]
  - delete: [*work]
  - after: 40
    hold: 2
    expect:
      - {<<: *livePriority, absent: true}
      - {<<: *liveCm, match: *deleting}
      - {<<: *appliedWork, match: *deleting}
      - {<<: *work, match: {metadata: {finalizers: [kubernetes-fleet.io/work-cleanup]}}}
  - {cluster: member, patch: [{<<: *liveCm, with: {metadata: {finalizers: null}}}]}
  - {after: 60, expect: [{<<: *liveCm, absent: true}, {<<: *appliedWork, absent: true}, {<<: *work, absent: true}]}
