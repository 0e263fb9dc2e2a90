import { configKey, isApplied } from "#engines/addons/configs.ts";
import { Installation } from "#engines/addons/facts/installation.ts";
import { ADD_ON_LABEL, GROUP, SPEC_HASH_ANNOTATION } from "#engines/addons/names.ts";
import type { Kube, KubeObject } from "#infra/local/sandbox/kube.ts";
import { findCondition } from "#kube/conditions.ts";

export const INSTALLATIONS = { apiVersion: `${GROUP}/v1beta1`, kind: "ManagedClusterAddOn" };

const READY = ["Applied", "Available"].map((type) => ({ type, status: "True", reason: type, observedGeneration: 1 }));
const MANIFEST_APPLIED = { type: "ManifestApplied", status: "True", reason: "AddonManifestApplied" };
const FAILED = { type: "Progressing", status: "False", reason: "Failed", message: "The cluster has an outage." };

/**
 * Stands in for every add-on's manager and agents: whatever a cluster is handed runs at once, unless the cluster's
 * namespace has a ConfigMap named `outage`.
 */
export async function playAgents(hub: Kube): Promise<void> {
  for (const object of await hub.list(INSTALLATIONS)) {
    const { metadata, status } = Installation.parse(object);
    if (status.configReferences.every(isApplied)) continue;

    const outage = await hub.get({
      apiVersion: "v1",
      kind: "ConfigMap",
      namespace: metadata.namespace,
      name: "outage",
    });
    if (!outage) await hub.setConditions(await hub.apply(workFor({ metadata, status })), READY);
    const report = outage ? FAILED : MANIFEST_APPLIED;
    if (findCondition(status.conditions, report.type)?.reason !== report.reason)
      await hub.setConditions(object, [report]);
  }
}

function workFor({ metadata: { namespace, name }, status }: Omit<Installation, "spec">): KubeObject {
  const hashes = status.configReferences.map((config) => [configKey(config), config.desiredConfig.specHash] as const);
  const annotations = { [SPEC_HASH_ANNOTATION]: JSON.stringify(Object.fromEntries(hashes)) };
  const metadata = { namespace, name: `addon-${name}-deploy-0`, labels: { [ADD_ON_LABEL]: name }, annotations };
  return { apiVersion: "work.open-cluster-management.io/v1", kind: "ManifestWork", metadata, spec: {} };
}
