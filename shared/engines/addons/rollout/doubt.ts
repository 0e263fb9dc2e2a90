import { listOf } from "#kube/words.ts";
import type { Installation } from "../facts/installation.ts";
import type { Model } from "../model.ts";
import type { Node } from "./graph.ts";
import { positionOf } from "./position.ts";
import { isPartial } from "./selection.ts";
import { decisionsUnsettled, type Wait } from "./waits.ts";

/** A cluster that is out of sight may hold a slot, have failed, or be one that must go first, unless it has finished. */
export function doubtAbout(node: Node, unconfirmed: Installation[], model: Model): Wait | undefined {
  const { selection, progression, strategy } = node;
  const unfinished = unconfirmed
    .map((installation) => positionOf(installation, progression.configReferences, strategy, model))
    .filter(({ state, holdsSlot }) => holdsSlot || state !== "Succeeded")
    .map(({ cluster }) => cluster);
  if (unfinished.length > 0) return decisionsUnsettled(`Missing from the decisions: ${listOf(unfinished)}.`);
  if (!isPartial(selection)) return undefined;
  return decisionsUnsettled(`Placement ${selection.key} counts more clusters than its decisions list.`);
}
