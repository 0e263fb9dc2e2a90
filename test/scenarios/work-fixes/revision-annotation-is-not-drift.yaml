about: The revision annotation that a hub Deployment carries is not fought over (kubefleet pull 322).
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
steps:
  - create: [{<<: *newWork, spec: {workload: {manifests: [*ns, {<<: *deploy, metadata: {<<: *meta, annotations: {deployment.kubernetes.io/revision: "14"}}, spec: *pods}]}}}]
  - {after: 60, expect: [*applied1]}
  - {cluster: member, patch: [{<<: *liveDeploy, with: {metadata: {annotations: {deployment.kubernetes.io/revision: "1"}}}}]}
  - {hold: 15, expect: [{<<: *liveDeploy, match: {metadata: {annotations: {deployment.kubernetes.io/revision: "1"}}}}]}
