import * as z from "zod";
import { type Heartbeat, isHealthy } from "#journal/heartbeat.ts";
import type { Snapshot } from "#journal/snapshot.ts";
import { factsOf } from "#runtime/reconcile/view.ts";
import { clusterOf, clustersOf, controllerOf, type Scope } from "#runtime/scopes.ts";
import { isNeeded } from "#runtime/watches/refresh.ts";
import { watchId } from "#runtime/watches/watches.ts";
import { formatTime } from "#util/time.ts";

export interface Freshness {
  /**
   * The snapshot includes everything that had happened by this time. Undefined until each watch that it needs is
   * listed.
   */
  asOf: number | undefined;
  /** The bridge of the scope's own cluster. */
  heartbeat: Heartbeat | undefined;
}

/** A watch is as fresh as its bridge's last heartbeat if no event can have been missed, and else as its last list. */
export function freshnessOf(scope: Scope, snapshot: Snapshot, heartbeats: (Heartbeat | undefined)[]): Freshness {
  const [heartbeat] = heartbeats;
  let asOf = snapshot.seq === 0 ? -Infinity : Infinity;
  for (const watch of controllerOf(scope).watches(factsOf(snapshot, scope)).filter(isNeeded)) {
    const { list, gap } = snapshot.watches.get(watchId(watch)) ?? {};
    if (!list) return { asOf: undefined, heartbeat };
    const bridge = heartbeats[clustersOf(scope).indexOf(clusterOf(scope, watch.resource))];
    // A bridge also reports when a kind comes to be served.
    const isFollowed = bridge && !gap && (bridge.watching.has(watchId(watch)) || !list.served);
    asOf = Math.min(asOf, isFollowed ? Math.max(list.at, bridge.at) : list.at);
  }
  return { asOf: asOf === -Infinity ? undefined : asOf, heartbeat };
}

export const BridgeState = z.enum(["healthy", "silent", "none"]);

export function bridgeStateOf(heartbeat: Heartbeat | undefined, now: number): z.infer<typeof BridgeState> {
  if (!heartbeat) return "none";
  return isHealthy(heartbeat, now) ? "healthy" : "silent";
}

export const Age = z.object({
  /** The reply has everything that had happened by then. Null where a scope has not been listed yet. */
  asOf: z.iso.datetime().nullable(),
  ageSeconds: z.number().nullable(),
});
export type Age = z.infer<typeof Age>;

export function ageOf(asOf: number | undefined, now: number): Age {
  if (asOf === undefined) return { asOf: null, ageSeconds: null };
  const moment = Math.min(asOf, now);
  return { asOf: formatTime(moment), ageSeconds: Math.round((now - moment) / 1000) };
}
