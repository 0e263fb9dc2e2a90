import type { Watch } from "#contract/engine.ts";
import { readRunningWatches } from "#journal/heartbeat.ts";
import type { Store } from "#journal/store.ts";
import { clusterOf, clustersOf, type Scope } from "#runtime/scopes.ts";
import { watchId } from "./watches.ts";

/** For each cluster of a scope, what its bridge watches, if it has a healthy one. */
export type Bridges = ReadonlyMap<string, ReadonlySet<string> | undefined>;

export async function readBridges(store: Store, scope: Scope): Promise<Bridges> {
  const read = async (cluster: string) => [cluster, await readRunningWatches(store, cluster)] as const;
  return new Map(await Promise.all(clustersOf(scope).map(read)));
}

/** Undefined where the watch's cluster has no healthy bridge. */
export function isRunning({ scope, bridges }: { scope: Scope; bridges: Bridges }, watch: Watch): boolean | undefined {
  return bridges.get(clusterOf(scope, watch.resource))?.has(watchId(watch));
}
