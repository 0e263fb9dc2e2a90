import { groupBy } from "#util/group-by.ts";
import { objectKey } from "#kube/object.ts";
import type { PlacementEntry } from "../facts/add-on.ts";
import type { PlacementDecision, Placement } from "../facts/fleet.ts";
import { type Model } from "../model.ts";
import { GROUP_INDEX_LABEL, GROUP_NAME_LABEL } from "../names.ts";

export interface Group {
  index: number;
  name: string;
  clusters: ReadonlySet<string>;
}

/** What one placement selects. Its decisions count even after the Placement has gone. */
export interface Selection {
  key: string;
  placement: Placement | undefined;
  clusters: ReadonlySet<string>;
  /** In index order. */
  groups: Group[];
  /** A decision that has no group index. */
  ungrouped: PlacementDecision | undefined;
}

export function selectionOf(entry: PlacementEntry, model: Model): Selection {
  const key = objectKey(entry);
  const decisions = model.decisions.get(key) ?? [];
  const pages = groupBy(decisions.filter(hasIndex), (decision) => Object.values(groupOf(decision)).join());
  const groups = [...pages.values()].map((same) => ({ ...groupOf(same[0]), clusters: clustersOf(same) }));
  return {
    key,
    placement: model.placements.get(key),
    clusters: clustersOf(decisions),
    groups: groups.sort((a, b) => a.index - b.index),
    ungrouped: decisions.find((decision) => !hasIndex(decision)),
  };
}

/** Whether the Placement counts clusters that its decisions do not show yet. */
export function isPartial({ placement, clusters }: Pick<Selection, "placement" | "clusters">): boolean {
  return clusters.size < (placement?.status.numberOfSelectedClusters ?? 0);
}

/** The reasons of `PlacementSatisfied` for a Placement that may use no ManagedClusterSet. */
const UNBOUND = new Set(["NoManagedClusterSetBindings", "NoIntersection"]);

/** A missing or misconfigured Placement has empty decisions, which do not mean that its clusters should go. */
export function placementProblem(placement: Placement | undefined): { reason: string; cause: string } | undefined {
  if (!placement || placement.metadata.deletionTimestamp) {
    return { reason: "PlacementNotFound", cause: "is missing or being deleted" };
  }
  const problem = placement.status.conditions.find(({ type, status, reason = "" }) =>
    type === "PlacementMisconfigured" ? status === "True" : type === "PlacementSatisfied" && UNBOUND.has(reason),
  );
  const cause = `is misconfigured, as its condition ${problem?.type} says`;
  return problem && { reason: "PlacementMisconfigured", cause };
}

function hasIndex({ metadata }: PlacementDecision): boolean {
  return /^\d+$/.test(metadata.labels[GROUP_INDEX_LABEL] ?? "");
}

function groupOf(decision: PlacementDecision | undefined): Omit<Group, "clusters"> {
  const labels = decision?.metadata.labels ?? {};
  return { index: Number(labels[GROUP_INDEX_LABEL]), name: labels[GROUP_NAME_LABEL] ?? "" };
}

export function clustersOf(decisions: readonly PlacementDecision[]): Set<string> {
  const selected = new Set<string>();
  for (const { clusters } of decisions) for (const cluster of clusters) selected.add(cluster);
  return selected;
}
