about: An object that another Work declares changes owner when its own Work drops it or is deleted, and is not made again.
origin: the rule that a move destroys nothing; KubeFleet deletes the object and creates it again
needs: [garbagecollector]
refs:
  - &work {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: Work, namespace: fleet-member-m1}
  - &newWork {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: Work}
  - &ns {apiVersion: v1, kind: Namespace, metadata: {name: "n-${ID}"}}
  - &first {apiVersion: v1, kind: ConfigMap, metadata: {namespace: "n-${ID}", name: first}, data: {from: old}}
  - &second {apiVersion: v1, kind: ConfigMap, metadata: {namespace: "n-${ID}", name: second}}
  - &live {cluster: member, apiVersion: v1, kind: ConfigMap, namespace: "n-${ID}"}
  - &applied {status: {conditions: [{type: Applied, status: "True"}]}}
  - &owners {$exactly: [{name: "new-${ID}"}]}
steps:
  - create: [{<<: *newWork, metadata: {namespace: fleet-member-m1, name: "old-${ID}"}, spec: {workload: {manifests: [*ns, *first, *second]}}}]
  - expect: [{<<: *work, name: "old-${ID}", match: *applied}]
  - {cluster: member, save: [{<<: *live, name: first, path: metadata.uid, as: FIRST}, {<<: *live, name: second, path: metadata.uid, as: SECOND}]}
  - create:
      - <<: *newWork
        metadata: {namespace: fleet-member-m1, name: "new-${ID}"}
        spec: {applyStrategy: {whenToTakeOver: Never}, workload: {manifests: [{<<: *first, data: {from: new}}, *second]}}
  - expect: [{<<: *work, name: "new-${ID}", match: {status: {conditions: [{type: Applied, status: "False"}]}}}]
  - patch: [{<<: *work, name: "old-${ID}", with: {spec: {workload: {manifests: [*ns, *second]}}}}]
  - expect: [{<<: *live, name: first, match: {metadata: {uid: "${FIRST}", ownerReferences: *owners}, data: {from: new}}}]
  - delete: [{<<: *work, name: "old-${ID}"}]
  - after: 40
    expect:
      - {<<: *work, name: "old-${ID}", absent: true}
      - {<<: *work, name: "new-${ID}", match: *applied}
      - {<<: *live, name: second, match: {metadata: {uid: "${SECOND}", ownerReferences: *owners}}}
      - {cluster: member, apiVersion: v1, kind: Namespace, name: "n-${ID}", match: {metadata: {deletionTimestamp: null}}}
