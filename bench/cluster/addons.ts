import { range } from "../figures.ts";
import { condition, each } from "./driver.ts";

const ADDON = "addon.open-cluster-management.io/v1beta1";
const PLACEMENT = "cluster.open-cluster-management.io/v1beta1";
const CLUSTER = "cluster.open-cluster-management.io/v1";
const WORK = "work.open-cluster-management.io/v1";
const MANAGEMENT_ADDONS = `/apis/${ADDON}/clustermanagementaddons`;
const CONFIG_KIND = { group: "addon.open-cluster-management.io", resource: "addondeploymentconfigs" };
const CONFIG = { namespace: "bench", name: "config" };
const PAGE = 100;

const addOnsOf = (cluster) => `/apis/${ADDON}/namespaces/${cluster}/managedclusteraddons`;

function create(hub, apiVersion, kind, { namespace, ...metadata }, spec?) {
  const path = `/apis/${apiVersion}${namespace ? `/namespaces/${namespace}` : ""}/${kind.toLowerCase()}s`;
  return hub.call("POST", path, { apiVersion, kind, metadata, spec });
}

/** Managed clusters that one placement chooses, and a config to roll out. Returns their names. */
async function placedClusters(hub, size) {
  const clusters = range(size).map((index) => `cluster${index}`);
  await each(["bench", ...clusters], (name) => hub.createNamespace(name));
  await each(clusters, (name) => create(hub, CLUSTER, "ManagedCluster", { name }, { hubAcceptsClient: true }));
  await create(hub, PLACEMENT, "Placement", { namespace: "bench", name: "all" }, {});
  const labels = {
    "cluster.open-cluster-management.io/placement": "all",
    "cluster.open-cluster-management.io/decision-group-index": "0",
  };
  for (const page of range(Math.ceil(size / PAGE))) {
    await create(hub, PLACEMENT, "PlacementDecision", { namespace: "bench", name: `all-${page}`, labels });
    const decisions = clusters
      .slice(page * PAGE, (page + 1) * PAGE)
      .map((clusterName) => ({ clusterName, reason: "" }));
    const path = `/apis/${PLACEMENT}/namespaces/bench/placementdecisions/all-${page}/status`;
    await hub.call("PATCH", path, { status: { decisions } });
  }
  await create(hub, ADDON, "AddOnDeploymentConfig", CONFIG, { customizedVariables: [{ name: "A", value: "1" }] });
  return clusters;
}

function installAddOn(hub) {
  // Only a template add-on has its configs hashed. The reserved name makes it one, and deploys nothing.
  const defaultConfigs = [{ ...CONFIG_KIND, resource: "addontemplates", name: "__reserved_no_default__" }];
  const rolloutStrategy = { type: "Progressive", progressive: { maxConcurrency: "10%" } };
  const placements = [{ name: "all", namespace: "bench", configs: [{ ...CONFIG_KIND, ...CONFIG }], rolloutStrategy }];
  const spec = { defaultConfigs, installStrategy: { type: "Placements", placements } };
  return create(hub, ADDON, "ClusterManagementAddOn", { name: "bench" }, spec);
}

/** A cluster's agent reports the config with this hash as running. Returns its installation. */
async function playAgent(hub, cluster, hash) {
  const hashes = { [`${CONFIG_KIND.resource}.${CONFIG_KIND.group}/bench/config`]: hash };
  const metadata = {
    namespace: cluster,
    name: "deploy",
    labels: { "open-cluster-management.io/addon-name": "bench" },
    annotations: { "open-cluster-management.io/config-spec-hash": JSON.stringify(hashes) },
  };
  const created = await create(hub, WORK, "ManifestWork", metadata, {});
  const path = `/apis/${WORK}/namespaces/${cluster}/manifestworks/deploy`;
  await hub.setConditions(path, { Applied: "Applied", Available: "Available" }, created);
  return hub.setConditions(`${addOnsOf(cluster)}/bench`, { ManifestApplied: "Applied" });
}

async function floor({ hub, size }) {
  const clusters = await placedClusters(hub, size);
  const desiredConfig = { ...CONFIG, specHash: "0".repeat(64) };
  const given = {
    configReferences: [{ ...CONFIG_KIND, desiredConfig }],
    conditions: [condition("Configured", "ConfigurationsConfigured")],
  };
  const completed = (kept) => ({
    configReferences: [{ ...CONFIG_KIND, desiredConfig, lastAppliedConfig: desiredConfig }],
    conditions: [...kept, { ...condition("Progressing", "Completed"), status: "False" }],
  });
  async function rollOutTo(cluster) {
    await create(hub, ADDON, "ManagedClusterAddOn", { namespace: cluster, name: "bench" }, {});
    await hub.call("PATCH", `${addOnsOf(cluster)}/bench/status`, { status: given });
    const { status } = await playAgent(hub, cluster, desiredConfig.specHash);
    await hub.call("PATCH", `${addOnsOf(cluster)}/bench/status`, { status: completed(status.conditions) });
  }
  return hub.timed(async () => {
    await installAddOn(hub);
    await each(clusters, rollOutTo, Math.ceil(size / 10));
    const installProgressions = [{ name: "all", namespace: "bench", ...completed([]) }];
    await hub.call("PATCH", `${MANAGEMENT_ADDONS}/bench/status`, { status: { installProgressions } });
  });
}

async function rollout({ hub, size }) {
  await placedClusters(hub, size);
  const served = new Set();
  hub.watch(`/apis/${ADDON}/managedclusteraddons`, ({ metadata, status }) => {
    const hash = status?.configReferences?.[0]?.desiredConfig?.specHash;
    if (!hash || served.has(metadata.namespace)) return;
    served.add(metadata.namespace);
    void playAgent(hub, metadata.namespace, hash);
  });
  let isComplete = false;
  hub.watch(MANAGEMENT_ADDONS, ({ status }) => {
    const conditions = status?.installProgressions?.[0]?.conditions ?? [];
    isComplete ||= served.size === size && conditions.some(({ reason }) => reason === "Completed");
  });
  return hub.timed(
    () => installAddOn(hub),
    () => isComplete,
  );
}

export const addons = { size: 500, floor, jobs: { "addons-rollout": rollout } };
