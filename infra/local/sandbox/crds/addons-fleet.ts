import * as s from "./schema.ts";

const GROUP = "cluster.open-cluster-management.io";

const status = s.openObject({ conditions: s.conditions });
const decision = s.object({ clusterName: s.text(), reason: s.text() }, ["clusterName", "reason"]);

/** The kinds that other controllers of a hub write, and the addons engine only reads. */
export const FLEET_CRDS = [
  s.defineCrd(GROUP, "v1", {
    kind: "ManagedCluster",
    plural: "managedclusters",
    shortNames: ["mcl", "mcls"],
    fields: { spec: s.anyObject, status },
  }),
  s.defineCrd(GROUP, "v1beta1", {
    kind: "Placement",
    plural: "placements",
    shortNames: [],
    namespaced: true,
    fields: { spec: s.anyObject, status },
    required: ["spec"],
  }),
  s.defineCrd(GROUP, "v1beta1", {
    kind: "PlacementDecision",
    plural: "placementdecisions",
    shortNames: [],
    namespaced: true,
    fields: { status: s.object({ decisions: s.listOf(decision, 10_000) }, ["decisions"]) },
  }),
  s.defineCrd("work.open-cluster-management.io", "v1", {
    kind: "ManifestWork",
    plural: "manifestworks",
    shortNames: [],
    namespaced: true,
    fields: { spec: s.anyObject, status },
    columns: [s.conditionColumn("Available", "Available")],
  }),
];
