import type { Reporting, Sample, StatusView } from "#contract/reporting.ts";
import { CLUSTER_WIDE } from "../bundle.ts";
import { allProgress } from "../progress.ts";
import { explain } from "./explain.ts";
import { bundleRows, targetRow, analyseTargets } from "./rows.ts";

const INVENTORY = "qontract_reconcile_openshift_resource_inventory";
const NO_BUNDLE = "No tree is in force. Push one, also after the table was emptied: tender sync push DIR";

export const reporting: Reporting = {
  kinds: [
    { kind: "Bundle", plural: "bundles", namespaced: false },
    { kind: "Namespace", plural: "namespaces", short: ["ns", "sync", "syncs"], namespaced: false },
    { kind: "Cluster", plural: "clusters", namespaced: false },
  ],
  rows: (view) => [...bundleRows(view), ...analyseTargets(view).map((target) => targetRow(view, target))],
  whyIdle: ({ bundles }) => (bundles.size === 0 ? NO_BUNDLE : undefined),
  explain,
  metrics: {
    families: [{ name: INVENTORY, type: "gauge", help: "The current and the desired objects of each managed kind." }],
    gauges: inventory,
  },
};

/** Callers that share a namespace see the same live objects, and each desires its own. */
function inventory(view: StatusView): Sample[] {
  const buckets = new Map<string, { labels: Sample["labels"]; current: number; desired: number }>();
  for (const { target, counts } of allProgress(view)) {
    for (const { integration, kind, current, desired } of counts) {
      // Spelt as upstream's dashboards expect it.
      const labels = { integration: integration.replaceAll("_", "-"), namespace: target || CLUSTER_WIDE, kind };
      const key = JSON.stringify(labels);
      const sum = buckets.get(key) ?? { current: 0, desired: 0 };
      buckets.set(key, { labels, current: Math.max(sum.current, current), desired: sum.desired + desired });
    }
  }
  return [...buckets.values()].flatMap(({ labels, ...states }) =>
    Object.entries(states).map(([state, value]) => ({ name: INVENTORY, labels: { ...labels, state }, value })),
  );
}
