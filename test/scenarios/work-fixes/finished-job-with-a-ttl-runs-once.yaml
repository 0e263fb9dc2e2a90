about: A finished Job that its TTL removed is not run again (ingress-nginx ships two with a TTL of 0).
origin: the rule that a Job runs once for each version of its manifest; not checked against KubeFleet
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
  - &liveJob {<<: *live, apiVersion: batch/v1, kind: Job}
steps:
  - create: [{<<: *newWork, spec: {workload: {manifests: [*ns, {apiVersion: batch/v1, kind: Job, metadata: *meta, spec: {ttlSecondsAfterFinished: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: "registry.invalid/ledger:7"}]}}}}]}}}]
  - {after: 60, expect: [*applied1]}
  - {cluster: member, status: [{<<: *liveJob, with: {succeeded: 1, startTime: "${NOW}", completionTime: "${NOW}"}, conditions: [{type: SuccessCriteriaMet, status: "True", reason: CompletionsReached}, {type: Complete, status: "True", reason: CompletionsReached}]}]}
  - wait: 3
  - {cluster: member, delete: [*liveJob]} # as the TTL controller
  - {hold: 20, expect: [{<<: *liveJob, absent: true}]}
