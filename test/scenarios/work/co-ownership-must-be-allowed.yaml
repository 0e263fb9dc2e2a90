about: An object with another owner is adopted only with allowCoOwnership, and then outlives the Work.
origin: checked against KubeFleet e160c1cd's work applier on Kubernetes 1.34
needs: [garbagecollector]
refs:
  - &work {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: Work, namespace: fleet-member-m1, name: "w-${ID}"}
  - &newWork {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: Work, metadata: {namespace: fleet-member-m1, name: "w-${ID}"}}
  - &owner {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: AppliedWork, name: "w-${ID}", blockOwnerDeletion: true}
  - &ns {apiVersion: v1, kind: Namespace, metadata: {name: "n-${ID}"}}
  - &meta {namespace: "n-${ID}", name: app}
  - &live {cluster: member, namespace: "n-${ID}", name: app}
  - &cm {apiVersion: v1, kind: ConfigMap, metadata: *meta}
  - &liveCm {<<: *live, apiVersion: v1, kind: ConfigMap}
  - &failed {type: Applied, status: "False"}
  - &allApplied {type: Applied, status: "True", reason: AllManifestsApplied}
  - &isAppliedAgain {<<: *work, match: {status: {conditions: [{<<: *allApplied, observedGeneration: 2}]}}}
  - &parent {apiVersion: v1, kind: ConfigMap, name: parent, uid: "${PARENT}"}
steps:
  - {cluster: member, create: [*ns, {<<: *cm, metadata: {<<: *meta, name: parent}}]}
  - {cluster: member, save: [{<<: *liveCm, name: parent, path: metadata.uid, as: PARENT}]}
  - {cluster: member, create: [{<<: *cm, metadata: {<<: *meta, ownerReferences: [*parent]}, data: {mode: slow}}]}
  - create: [{<<: *newWork, spec: {workload: {manifests: [{<<: *cm, data: {mode: fast}}]}}}]
  - expect:
      - {<<: *work, match: {status: {manifestConditions: [{conditions: [{<<: *failed, reason: FailedToTakeOver}]}]}}}
      - {<<: *liveCm, match: {data: {mode: slow}, metadata: {ownerReferences: {$exactly: [*parent]}}}}
  - patch: [{<<: *work, with: {spec: {applyStrategy: {allowCoOwnership: true}}}}]
  - expect: [*isAppliedAgain, {<<: *liveCm, match: {data: {mode: fast}, metadata: {ownerReferences: [*parent, *owner]}}}]
  - delete: [*work]
  - {after: 60, expect: [{<<: *work, absent: true}, {<<: *liveCm, match: {data: {mode: fast}, metadata: {ownerReferences: {$exactly: [*parent]}}}}]}
