about: Replicas set through an autoscaler of the same Work are not undone (ocm issue 690, fluxcd/flux2 issue 1842).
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
  - &hpa {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: *meta, spec: {minReplicas: 3, maxReplicas: 12, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ledger}}}
steps:
  - create: [{<<: *newWork, spec: {workload: {manifests: [*ns, {<<: *deploy, spec: {<<: *pods, replicas: 3}}, *hpa]}}}]
  - {after: 60, expect: [*applied1]}
  - {cluster: member, patch: [{<<: *liveDeploy, with: {spec: {replicas: 11}}}]} # as the autoscaler
  - {hold: 20, expect: [{<<: *liveDeploy, match: {spec: {replicas: 11}}}]}
