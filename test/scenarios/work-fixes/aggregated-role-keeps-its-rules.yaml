about: The rules that the aggregation controller fills in are not wiped by a manifest that says rules [] (argoproj/argo-cd issue 3602). Run with no clusterrole-aggregation controller or with one.
origin: the report that about names; not checked against KubeFleet
refs:
  - &work {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: Work, namespace: fleet-member-m1, name: "w-${ID}"}
  - &newWork {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: Work, metadata: {namespace: fleet-member-m1, name: "w-${ID}"}}
  - &ns {apiVersion: v1, kind: Namespace, metadata: {name: "n-${ID}"}}
  - &meta {namespace: "n-${ID}", name: ledger}
  - &live {cluster: member, namespace: "n-${ID}", name: ledger}
  - &applied1 {<<: *work, match: {status: {conditions: [{type: Applied, status: "True", observedGeneration: 1}]}}}
  - &applied2 {<<: *work, match: {status: {conditions: [{type: Applied, status: "True", observedGeneration: 2}]}}}
  - &pods {selector: {matchLabels: {app: ledger}}, template: {metadata: {labels: {app: ledger}}, spec: {containers: [{name: main, image: "registry.invalid/ledger:7"}]}}}
  - &deploy {apiVersion: apps/v1, kind: Deployment, metadata: *meta}
  - &liveDeploy {<<: *live, apiVersion: apps/v1, kind: Deployment}
  - &rule {apiGroups: [""], resources: [configmaps], verbs: [get]}
  - &part {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "part-${ID}", labels: {into: "sum-${ID}"}}, rules: [*rule]}
  - &sum {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "sum-${ID}"}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {into: "sum-${ID}"}}]}, rules: []}
  - &liveSum {cluster: member, apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, name: "sum-${ID}"}
steps:
  - create: [{<<: *newWork, spec: {workload: {manifests: [*part, *sum]}}}]
  - {after: 60, expect: [*applied1]}
  - {cluster: member, patch: [{<<: *liveSum, with: {rules: [*rule]}}]} # as the aggregation controller
  - {cluster: member, save: [{<<: *liveSum, path: metadata.resourceVersion, as: RV}]}
  - {hold: 20, expect: [{<<: *liveSum, match: {metadata: {resourceVersion: "${RV}"}, rules: [*rule]}}]}
