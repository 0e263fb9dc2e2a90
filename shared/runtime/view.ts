import type { Fact, Facts, View, Watch } from "#engine";
import { type ObjectState, type Snapshot, sourceOf } from "#journal/snapshot.ts";
import { objectKey } from "#kube/object.ts";
import { watchId } from "./watches.ts";

export function objectsOf(snapshot: Snapshot, watch: Watch): ReadonlyMap<string, ObjectState> {
  return snapshot.watches.get(watchId(watch))?.objects ?? new Map<string, ObjectState>();
}

export function factsOf(snapshot: Snapshot): Facts {
  return {
    all<F extends Fact>(watch: Watch<F>) {
      const facts: F[] = [];
      // The watch's id holds the hash of the schema that made each of these facts.
      for (const { fact } of objectsOf(snapshot, watch).values()) if (fact) facts.push(fact as F);
      return facts;
    },
    unreadable(watch) {
      const keys = new Set<string>();
      for (const [key, { problem }] of objectsOf(snapshot, watch)) if (problem !== undefined) keys.add(key);
      return keys;
    },
    isServed: (watch) => snapshot.watches.get(watchId(watch))?.list?.served,
  };
}

export function viewOf(snapshot: Snapshot, rest: Pick<View, "now" | "settings" | "isBackingOff">): View {
  return {
    ...factsOf(snapshot),
    ...rest,
    memos: snapshot.tasks,
    claims(watch) {
      const source = sourceOf(watchId(watch));
      const claims = [...snapshot.claims.values()].filter((claim) => sourceOf(claim.watch) === source);
      return new Map(claims.map(({ target, spends }) => [objectKey(target), spends]));
    },
  };
}
