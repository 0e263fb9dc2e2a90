import { listOf } from "#util/words.ts";
import type { Installation } from "../facts/installation.ts";
import type { Model } from "../model.ts";
import type { Node } from "./graph.ts";
import { positionOf } from "./position.ts";
import { isPartial } from "./selection.ts";
import { decisionsUnsettled, type Wait } from "./waits.ts";

/** The installations whose clusters are in no decision. */
export interface Unlisted {
  unconfirmed: Installation[];
  kept: Installation[];
}

/** A cluster that is in no decision may hold a slot, have failed, or be one that must go first, unless it has finished. */
export function doubtAbout(node: Node, { unconfirmed, kept }: Unlisted, model: Model): Wait | undefined {
  const { selection, progression, strategy } = node;
  // Only the Placement's count can show that none of the kept clusters is between two of its own pages.
  const isCounted = selection.placement?.status.numberOfSelectedClusters === selection.clusters.size;
  const unfinished = (isCounted ? unconfirmed : [...unconfirmed, ...kept])
    .map((installation) => positionOf(installation, progression.configReferences, strategy, model))
    .filter(({ state, holdsSlot }) => holdsSlot || state !== "Succeeded")
    .map(({ cluster }) => cluster);
  if (unfinished.length > 0) return decisionsUnsettled(`Missing from the decisions: ${listOf(unfinished)}.`);
  if (!isPartial(selection)) return undefined;
  return decisionsUnsettled(`Placement ${selection.key} counts more clusters than its decisions list.`);
}
