import type { Batch } from "#clusters/bridge-protocol.ts";
import { isMetadataOnly } from "#clusters/list.ts";
import type { Relayed, Sighting } from "#clusters/relay-protocol.ts";
import type { PublishedWatch } from "#journal/summary.ts";
import { groupOf, objectKey } from "#kube/object.ts";
import { isFollowed } from "#runtime/watches/watches.ts";

export type News = Pick<Batch, "events" | "gaps">;

/** What a bridge would have said on this watch. Where a sighting cannot tell, a gap has the scope list it. */
export function newsFor(watch: PublishedWatch, { events, gaps, sightings }: Relayed): News {
  const follows = watch.follows && new Set(watch.follows);
  const seen = sightings.filter((sighting) => concerns(watch, sighting) && isFollowed(follows, objectKey(sighting)));
  const told = seen.flatMap(({ apiVersion, change }) => {
    // Only the API server can convert a version, or say what has left a selector.
    if (!change || apiVersion !== watch.apiVersion || watch.selector !== undefined) return [];
    const object = isMetadataOnly(watch) ? { metadata: change.object.metadata } : change.object;
    return [{ watch: watch.id, type: change.type, object }];
  });
  return { events: [...events, ...told], gaps: told.length < seen.length ? [...gaps, { watch: watch.id }] : gaps };
}

function concerns(watch: PublishedWatch, { apiVersion, kind, namespace, name }: Sighting): boolean {
  return (
    watch.kind === kind &&
    groupOf(watch.apiVersion) === groupOf(apiVersion) &&
    (watch.namespace ?? namespace) === namespace &&
    (watch.name ?? name) === name
  );
}
