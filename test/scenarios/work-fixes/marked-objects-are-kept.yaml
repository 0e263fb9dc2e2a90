about: An object with a mark to keep it outlives its manifest and its Work, and so does its Namespace, even one that is dropped later.
origin: the marks are those that Argo CD, Flux and Helm document; KubeFleet deletes such objects
needs: [garbagecollector]
refs:
  - &work {apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: Work, namespace: fleet-member-m1, name: "w-${ID}"}
  - &ns {apiVersion: v1, kind: Namespace, metadata: {name: "n-${ID}"}}
  - &in {namespace: "n-${ID}"}
  - &cm {apiVersion: v1, kind: ConfigMap}
  - &argo {<<: *cm, metadata: {<<: *in, name: argo, annotations: {argocd.argoproj.io/sync-options: "Validate=false,Prune=false"}}}
  - &flux {<<: *cm, metadata: {<<: *in, name: flux, labels: {kustomize.toolkit.fluxcd.io/prune: disabled}}}
  - &helm {<<: *cm, metadata: {<<: *in, name: helm, annotations: {helm.sh/resource-policy: keep}}}
  - &plain {<<: *cm, metadata: {<<: *in, name: plain}}
  - &other {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: "p-${ID}", annotations: {argocd.argoproj.io/sync-options: Delete=false}}, value: 1}
  - &live {<<: [*cm, *in], cluster: member}
  - &free {metadata: {ownerReferences: null, deletionTimestamp: null}}
steps:
  - create:
      - apiVersion: placement.kubernetes-fleet.io/v1beta1
        kind: Work
        metadata: {namespace: fleet-member-m1, name: "w-${ID}"}
        spec: {workload: {manifests: [*ns, *argo, *flux, *helm, *plain, *other]}}
  - expect: [{<<: *work, match: {status: {conditions: [{type: Applied, status: "True"}]}}}]
  - patch: [{<<: *work, with: {spec: {workload: {manifests: [*ns, *plain, *other]}}}}]
  - expect:
      - {<<: *live, name: argo, match: *free}
      - {<<: *live, name: flux, match: *free}
      - {<<: *live, name: helm, match: *free}
      - {<<: *work, match: {status: {conditions: [{type: Applied, status: "True", observedGeneration: 2}]}}}
  - delete: [*work]
  - after: 40
    hold: 1
    expect:
      - {<<: *work, absent: true}
      - {<<: *live, name: plain, absent: true}
      - {cluster: member, apiVersion: v1, kind: Namespace, name: "n-${ID}", match: *free}
      - {cluster: member, apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, name: "p-${ID}", match: *free}
