import type { Update } from "#engine";
import type { AddOn } from "../facts/add-on.ts";
import type { Graph } from "../rollout/graph.ts";
import type { Rollout } from "../rollout/roll-out.ts";
import { isWaiting } from "../rollout/standing.ts";
import type { Scope } from "../scope.ts";
import { metadataWrite } from "./metadata.ts";
import { statusWrite } from "./status.ts";

/** At most one write for each installation. Those that take or hold a slot are urgent. */
export function updateInstallations(addOn: AddOn, graph: Graph, rollouts: Rollout[], scope: Scope) {
  const given = new Set([...graph.unplaced.filter(isWaiting), ...rollouts.flatMap((rollout) => rollout.given)]);
  const writes: Record<"urgent" | "others", Update[]> = { urgent: [], others: [] };
  for (const installation of scope.installations.get(addOn.metadata.name) ?? []) {
    if (scope.claimed.has(installation) || scope.unreadable.has(installation)) continue;
    const standing = graph.installed.get(installation.metadata.namespace);
    const isGiven = standing !== undefined && given.has(standing);
    const write =
      statusWrite(addOn, { installation, standing, isGiven }, scope) ??
      metadataWrite(addOn, installation, graph, scope);
    if (write) writes[isGiven || standing?.holdsSlot ? "urgent" : "others"].push(write);
  }
  return writes;
}
