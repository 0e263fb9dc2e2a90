import type { Metrics, Reporting, Row, Sample } from "#contract/reporting.ts";
import { groupBy } from "#util/group-by.ts";
import { readModel } from "../model.ts";
import type { Settings } from "../settings.ts";
import { ADD_ON, analyze, INSTALLATION, installationRows, orphanRows } from "./analysis.ts";
import { explain } from "./explain.ts";
import { redact } from "./redact.ts";

const CLUSTERS = "tender_rollout_clusters";

export const metrics: Metrics = {
  families: [{ name: CLUSTERS, type: "gauge", help: "The clusters of each rollout, by placement and state." }],
  gauges: (_view, rows) => rows.filter(({ kind }) => kind === ADD_ON).flatMap(clustersOf),
};

function clustersOf({ name: addon, parts = [] }: Row): Sample[] {
  return [...groupBy(parts, ({ group }) => group)].flatMap(([placement, placed]) =>
    [...groupBy(placed, ({ state }) => state)].map(([state, { length }]) => ({
      name: CLUSTERS,
      labels: { addon, placement, state },
      value: length,
    })),
  );
}

export const reporting: Reporting<Settings> = {
  kinds: [
    { kind: ADD_ON, plural: "clustermanagementaddons", short: ["cma", "cmas", "addon", "addons"], namespaced: false },
    { kind: INSTALLATION, plural: "managedclusteraddons", short: ["mca", "mcas"], namespaced: true },
  ],
  rows(view) {
    const model = readModel(view);
    const analyses = model.addOns.map((addOn) => analyze(addOn, model, view));
    return [
      ...analyses.flatMap((analysis) => [analysis.row, ...installationRows(analysis)]),
      ...orphanRows(model, view),
    ];
  },
  explain,
  redact,
  metrics,
  concerns: (asked, other) => asked.kind === ADD_ON && other.kind === INSTALLATION && other.name === asked.name,
};
