import * as z from "zod";
import type { Facts, View, Watch } from "#engine";
import { compareText } from "#kube/json.ts";
import { Metadata, type Resource } from "#kube/object.ts";
import { allVisited, followedBy, kindId } from "./memo.ts";

/** The engine's only fact, which says when to look. */
export const Identity = z.object({
  metadata: Metadata.pick({ name: true, namespace: true, uid: true, resourceVersion: true }),
});

/** One for each kind that a visit has met, following just those objects. Without a bundle there are none. */
export function watchesOf(facts: Facts): Watch[] {
  const tags = new Map<string, { resource: Resource; follows: Set<string> }>();
  for (const { resource, versions } of allVisited(facts).flatMap(followedBy)) {
    const kind = tags.get(kindId(resource)) ?? { resource, follows: new Set() };
    tags.set(kindId(resource), kind);
    for (const tag of versions.keys()) kind.follows.add(tag);
  }
  return [...tags]
    .sort(([a], [b]) => compareText(a, b))
    .map(([, kind]) => ({ ...kind, schema: Identity, metadataOnly: true }));
}

/** The followed objects as the scope knew them when a plan was made. */
export interface Known {
  /** Undefined for an object that was not followed. */
  versionOf(resource: Resource, tag: string): string | undefined;
  isBlindTo(resource: Resource): boolean;
}

export function knownIn(view: View): Known {
  const kinds = new Map(
    watchesOf(view).map((watch) => [
      kindId(watch.resource),
      { follows: watch.follows, versionOf: view.versions(watch), isBlind: view.isBlind(watch) },
    ]),
  );
  return {
    versionOf(resource, tag) {
      const kind = kinds.get(kindId(resource));
      return kind?.follows?.has(tag) ? kind.versionOf(tag) : undefined;
    },
    isBlindTo: (resource) => kinds.get(kindId(resource))?.isBlind ?? false,
  };
}
