about: A hub that serves only v1alpha1 gets that version's field names and the legacy wording.
anchors:
  - &ns {apiVersion: v1, kind: Namespace}
  - &cluster {apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, spec: {hubAcceptsClient: true}}
  - &placement {apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, spec: {}}
  - &decision {apiVersion: cluster.open-cluster-management.io/v1beta1, kind: PlacementDecision}
  - &config {apiVersion: &api addon.open-cluster-management.io/v1alpha1, kind: AddOnDeploymentConfig}
  - &CMA {apiVersion: *api, kind: ClusterManagementAddOn}
  - &MCA {apiVersion: *api, kind: ManagedClusterAddOn}
  - &Work {apiVersion: work.open-cluster-management.io/v1, kind: ManifestWork}
  - &hub {namespace: "hub-${ID}"}
  - &cma {<<: *CMA, name: "app-${ID}"}
  - &a {<<: *MCA, name: "app-${ID}", namespace: "a-${ID}"}
  - &b {<<: *MCA, name: "app-${ID}", namespace: "b-${ID}"}
  - &kind {group: addon.open-cluster-management.io, resource: addondeploymentconfigs}
  - &stamp {<<: *hub, name: main, specHash: 1e9c69bdb78b37e55adce4fc5ea7e2b0503577b19a37361d8234da3b5cc54bf4}
  - &work
    name: deploy
    labels: {open-cluster-management.io/addon-name: "app-${ID}"}
    annotations:
      open-cluster-management.io/config-spec-hash: '{"addondeploymentconfigs.addon.open-cluster-management.io/hub-${ID}/main":"1e9c69bdb78b37e55adce4fc5ea7e2b0503577b19a37361d8234da3b5cc54bf4"}'
  - &ready [{type: Applied, status: "True", reason: Done, observedGeneration: 1}, {type: Available, status: "True", reason: Done, observedGeneration: 1}]
  - &applied [{type: ManifestApplied, status: "True", reason: AddonManifestApplied}]
  - &given {status: {configReferences: {$exactly: [{<<: [*kind, *hub], name: main, desiredConfig: *stamp}]}}}
steps:
  - create:
      - {<<: *ns, metadata: {name: "hub-${ID}"}}
      - {<<: *ns, metadata: {name: "a-${ID}"}}
      - {<<: *ns, metadata: {name: "b-${ID}"}}
      - {<<: *cluster, metadata: {name: "a-${ID}"}}
      - {<<: *cluster, metadata: {name: "b-${ID}", annotations: {addon.open-cluster-management.io/v1alpha1-install-namespace: agents}}}
      - {<<: *placement, metadata: {<<: *hub, name: fleet}}
      - {<<: *decision, metadata: {<<: *hub, name: fleet-0, labels: {cluster.open-cluster-management.io/placement: fleet, cluster.open-cluster-management.io/decision-group-index: "0"}}}
      - {<<: *config, metadata: {<<: *hub, name: main}, spec: {agentInstallNamespace: v1}}
      - {<<: *Work, metadata: {<<: *work, namespace: "a-${ID}"}, spec: {}}
      - {<<: *Work, metadata: {<<: *work, namespace: "b-${ID}"}, spec: {}}
      - {<<: *MCA, metadata: {name: "app-${ID}", namespace: "a-${ID}"}, spec: {}}
  - status:
      - {<<: [*decision, *hub], name: fleet-0, with: {decisions: [{clusterName: "a-${ID}", reason: ""}, {clusterName: "b-${ID}", reason: ""}]}}
      - {<<: *Work, name: deploy, namespace: "a-${ID}", conditions: *ready}
      - {<<: *Work, name: deploy, namespace: "b-${ID}", conditions: *ready}
  - create:
      - <<: *CMA
        metadata: {name: "app-${ID}"}
        spec:
          supportedConfigs:
            - {group: addon.open-cluster-management.io, resource: addontemplates} # no default, but turns hashing on
            - {<<: *kind, defaultConfig: {<<: *hub, name: main}}
          installStrategy:
            type: Placements
            placements:
              - {<<: *hub, name: fleet, rolloutStrategy: {type: Progressive, progressive: {maxConcurrency: 1}}}
  - expect:
      - {<<: *a, match: *given}
      - {<<: *a, match: {spec: {installNamespace: open-cluster-management-agent-addon}, metadata: {ownerReferences: [{apiVersion: *api}]}}}
      - {<<: *b, match: {spec: {installNamespace: agents}, metadata: {ownerReferences: [{apiVersion: *api}]}}}
      - {<<: *b, match: {status: {configReferences: null, conditions: [{type: Configured, status: "False"}]}}}
      - {<<: *cma, match: {status: {defaultconfigReferences: {$exactly: [{<<: *kind, desiredConfig: *stamp}]}}}}
      - {<<: *cma, match: {status: {installProgressions: [{conditions: [{message: "1/2 progressing..., 0 failed 0 timeout."}]}]}}}
    hold: 1
  - status: [{<<: *a, conditions: *applied}]
  - expect: [{<<: *b, match: *given}]
  - status: [{<<: *b, conditions: *applied}]
  - expect:
      - {<<: *cma, match: {status: {installProgressions: [{conditions: [{reason: Completed, message: "2/2 completed with no errors, 0 failed 0 timeout."}], configReferences: [{lastKnownGoodConfig: *stamp}]}]}}}
