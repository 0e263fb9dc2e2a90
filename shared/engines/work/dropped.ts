import { groupOf, type ObjectName, type Resource } from "#kube/object.ts";
import type { Known } from "./known.ts";
import type { Progress } from "./progress.ts";
import type { Identifier } from "./objects.ts";

// A creation can land after its manifest was dropped, and a restored hub forgets what a Work's status listed. So the
// objects of dropped manifests stay followed for a while, and one that turns up is pruned.

/** Longer than any write stays under way, and long enough for an hourly list to make up for a lost event. */
const FOLLOW_FOR_MS = 2 * 60 * 60_000;
/** So that saved progress fits one journal entry. Those that were dropped last are kept. */
const MAX_DROPPED = 1000;

type Dropped = NonNullable<Progress["dropped"]>[number];

/** The objects that the old saved progress follows and `kinds` does not. */
export function droppedSince(old: Progress | undefined, kinds: Progress["kinds"], now: number): Dropped[] {
  const declared = Object.entries(old?.kinds ?? {}).flatMap(([kind, { resource, objects }]) =>
    Object.keys(objects).map((tag) => ({ kind, resource, tag, at: now })),
  );
  return [...(old?.dropped ?? []), ...declared]
    .filter(({ kind, tag }) => !kinds[kind]?.objects[tag])
    .slice(-MAX_DROPPED);
}

/** Whether the object exists in a version that no visit has looked at. */
export function hasTurnedUp({ kind, tag, version }: Dropped, known: Known): boolean {
  return known.nameOf(kind, tag) !== undefined && known.versionOf(kind, tag) !== version;
}

/** Those that are still to be followed, once a visit has dealt with them all. */
export function dealtWith(dropped: readonly Dropped[], known: Known, now: number): Dropped[] {
  return dropped
    .filter(({ at }) => now < at + FOLLOW_FOR_MS)
    .map((one) => ({ ...one, version: known.nameOf(one.kind, one.tag) && known.versionOf(one.kind, one.tag) }));
}

export function identifiersOf(dropped: readonly Dropped[], known: Known): Identifier[] {
  return dropped.flatMap(({ kind, resource, tag }) => {
    const name = known.nameOf(kind, tag);
    return name ? identifierOf(resource, name) : [];
  });
}

function identifierOf({ apiVersion, kind }: Resource, { namespace, name }: ObjectName): Identifier {
  return { ordinal: 0, group: groupOf(apiVersion), version: apiVersion.split("/").at(-1), kind, namespace, name };
}
