import type { Metrics, Row, Sample } from "#contract/reporting.ts";
import { groupBy } from "#util/group-by.ts";
import { ADD_ON } from "./analysis.ts";

const CLUSTERS = "tender_rollout_clusters";

export const metrics: Metrics = {
  families: [{ name: CLUSTERS, type: "gauge", help: "The clusters of each rollout, by placement and state." }],
  gauges: (_sight, rows) => rows.filter(({ kind }) => kind === ADD_ON).flatMap(clustersOf),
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
