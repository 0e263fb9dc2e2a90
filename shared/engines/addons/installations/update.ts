import type { Update } from "#contract/engine.ts";
import type { AddOn } from "../facts/add-on.ts";
import type { Model } from "../model.ts";
import type { Graph } from "../rollout/graph.ts";
import { isWaiting } from "../rollout/position.ts";
import type { Rollout } from "../rollout/roll-out.ts";
import { metadataWrite } from "./metadata.ts";
import { statusWrite } from "./status.ts";

/** At most one write for each installation. Those that take or hold a slot are urgent. */
export function updateInstallations(addOn: AddOn, graph: Graph, rollouts: Rollout[], model: Model) {
  const given = new Set([...graph.unplaced.filter(isWaiting), ...rollouts.flatMap((rollout) => rollout.given)]);
  const writes: Record<"urgent" | "others", Update[]> = { urgent: [], others: [] };
  for (const installation of model.installations.get(addOn.metadata.name) ?? []) {
    if (model.claimed.has(installation) || model.unreadable.has(installation)) continue;
    const position = graph.installed.get(installation.metadata.namespace);
    const isGiven = position !== undefined && given.has(position);
    const write =
      statusWrite(addOn, { installation, position, isGiven }, model) ??
      metadataWrite(addOn, installation, graph, model);
    if (write) writes[isGiven || position?.holdsSlot ? "urgent" : "others"].push(write);
  }
  return writes;
}
