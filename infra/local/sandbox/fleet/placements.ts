import * as z from "zod";
import { PlacementDecision } from "#engines/addons/facts/fleet.ts";
import { CLUSTER_GROUP, GROUP_INDEX_LABEL, GROUP_NAME_LABEL, PLACEMENT_LABEL } from "#engines/addons/names.ts";
import type { Kube } from "#infra/local/sandbox/kube.ts";
import { sameContent } from "#kube/content.ts";
import { LabelSelector, Labels, matchesSelector } from "#kube/selectors.ts";

const apiVersion = `${CLUSTER_GROUP}/v1beta1`;

const Cluster = z.object({ metadata: z.object({ name: z.string(), labels: Labels.optional() }) });
const Group = z.object({
  groupName: z.string(),
  groupClusterSelector: z.object({ labelSelector: LabelSelector.default({}) }),
});
const GroupStrategy = z.object({ decisionGroups: z.array(Group).default([]) });
const Placement = z.object({
  metadata: z.object({ name: z.string(), namespace: z.string() }),
  spec: z.object({ decisionStrategy: z.object({ groupStrategy: GroupStrategy.prefault({}) }).prefault({}) }),
});
type Placement = z.infer<typeof Placement>;

const THE_REST = Group.parse({ groupName: "", groupClusterSelector: {} });

/** Stands in for the placement controller: each Placement selects every cluster, in the first group that matches it. */
export async function decidePlacements(hub: Kube): Promise<void> {
  const placements = z.array(Placement).parse(await hub.list({ apiVersion, kind: "Placement" }));
  const clusters = z
    .array(Cluster)
    .parse(await hub.list({ apiVersion: `${CLUSTER_GROUP}/v1`, kind: "ManagedCluster" }));
  for (const placement of placements) {
    const groups = [...placement.spec.decisionStrategy.groupStrategy.decisionGroups, THE_REST];
    const groupOf = (labels?: Labels) =>
      groups.find(({ groupClusterSelector }) => matchesSelector(groupClusterSelector.labelSelector, labels));
    for (const [index, group] of groups.entries()) {
      const members = clusters.filter(({ metadata }) => groupOf(metadata.labels) === group);
      const names = members.map(({ metadata }) => metadata.name);
      await publish(hub, placement, { index, groupName: group.groupName }, names);
    }
  }
}

async function publish(
  hub: Kube,
  { metadata: { namespace, name } }: Placement,
  { index, groupName }: { index: number; groupName: string },
  clusters: string[],
): Promise<void> {
  const labels = { [PLACEMENT_LABEL]: name, [GROUP_INDEX_LABEL]: `${index}`, [GROUP_NAME_LABEL]: groupName };
  const metadata = { namespace, name: `${name}-decision-${index + 1}`, labels };
  const decision = { apiVersion, kind: "PlacementDecision", metadata };
  if (sameContent(PlacementDecision.optional().parse(await hub.get(decision))?.clusters, clusters)) return;
  await hub.apply(decision);
  const decisions = clusters.map((clusterName) => ({ clusterName, reason: "" }));
  await hub.patch(decision, { status: { decisions } }, "status");
}
