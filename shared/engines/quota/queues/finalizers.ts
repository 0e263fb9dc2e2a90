import type { Fact, Note, Update } from "#contract/engine.ts";
import { describeObject, type Metadata } from "#kube/object.ts";
import type { ClusterQueue } from "../facts/queues.ts";
import type { Catalog, Model } from "../model.ts";
import { FINALIZER, MANAGER } from "../names.ts";
import { checksOf, flavorsOf } from "./activity.ts";
import type { Forest } from "./queue.ts";

export interface Changes {
  writes: Update[];
  notes: Note[];
}

export function hasFinalizer({ finalizers = [] }: Metadata): boolean {
  return finalizers.includes(FINALIZER);
}

/** A merge patch replaces the whole list, so it names everyone else's finalizers. */
export function withoutFinalizer({ finalizers = [] }: Metadata) {
  return { metadata: { finalizers: finalizers.filter((finalizer) => finalizer !== FINALIZER) } };
}

/** Keeps a ClusterQueue from going away while it is in use. */
export function guardQueues({ clusterQueues }: Model, { queues }: Forest): Changes {
  return guard(clusterQueues, (name) => Boolean(queues.get(name)?.holders.length), "no Workload holds its quota");
}

/** The same for flavors and checks. */
export function guardListed({ clusterQueues, flavors, checks }: Model): Changes {
  // An unreadable ClusterQueue may list anything.
  const listed = (namesIn: (queue: ClusterQueue) => string[]) => (name: string) =>
    clusterQueues.unreadable.size > 0 ||
    [...clusterQueues.facts.values()].some((queue) => namesIn(queue).includes(name));
  const all = [
    guard(flavors, listed(flavorsOf), "no ClusterQueue lists it"),
    guard(checks, listed(checksOf), "no ClusterQueue lists it"),
  ];
  return { writes: all.flatMap(({ writes }) => writes), notes: all.flatMap(({ notes }) => notes) };
}

function guard(catalog: Catalog<Fact>, isInUse: (name: string) => boolean, unused: string): Changes {
  const { resource } = catalog;
  const { writes, notes }: Changes = { writes: [], notes: [] };
  for (const [key, { metadata }] of catalog.facts) {
    const patch = { verb: "merge", resource, target: metadata, manager: MANAGER } as const;
    if (!hasFinalizer(metadata)) {
      if (metadata.deletionTimestamp || catalog.unreadable.has(key)) continue;
      const body = { metadata: { finalizers: [...(metadata.finalizers ?? []), FINALIZER] } };
      writes.push({ ...patch, body, reason: "Guard it against deletion while it is in use" });
    } else if (metadata.deletionTimestamp && isInUse(metadata.name)) {
      const message = `Its deletion waits until ${unused}`;
      notes.push({ subject: describeObject(resource, metadata), reason: "InUse", message });
    } else if (metadata.deletionTimestamp) {
      writes.push({ ...patch, body: withoutFinalizer(metadata), reason: `Let it go, since ${unused}` });
    }
  }
  return { writes, notes };
}
