import type { Facts, Watch } from "#contract/engine.ts";
import { follow, Identity } from "#toolkit/following.ts";
import { allProgress, followedBy } from "./progress.ts";

export const schemas = [Identity];

/** Follows the objects that earlier reconciles found. Without a bundle there are none. */
export function watches(facts: Facts): Watch[] {
  const kinds = allProgress(facts).flatMap(followedBy);
  return follow(kinds.map(({ resource, versions }) => ({ resource, tags: versions.keys() })));
}
