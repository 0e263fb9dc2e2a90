import * as z from "zod";
import { Bytes, compress, decompress, parseStored, putStored } from "./format.ts";
import type { Store } from "./store.ts";

/** Three missed heartbeats. */
const SILENT_AFTER_MS = 50_000;

const HeartbeatItem = z.object({ at: z.number(), body: Bytes });

export interface Heartbeat {
  at: number;
  watching: ReadonlySet<string>;
}

const heartbeatKey = (cluster: string) => ({ pk: `cluster#${cluster}`, sk: "bridge" });

export async function writeHeartbeat({ table, clock }: Store, cluster: string, watching: string[]): Promise<void> {
  await putStored(table, heartbeatKey(cluster), { at: clock.now(), body: compress(watching) });
}

/** The last one, however old. */
export async function readHeartbeat({ table }: Store, cluster: string): Promise<Heartbeat | undefined> {
  const item = await table.get(heartbeatKey(cluster));
  if (!item) return undefined;
  const { at, body } = parseStored(HeartbeatItem, item);
  return { at, watching: new Set(z.array(z.string()).parse(decompress(body))) };
}

export function isHealthy({ at }: Heartbeat, now: number): boolean {
  return Math.abs(now - at) < SILENT_AFTER_MS;
}

/** The watches that the cluster's bridge runs, or undefined where it has no healthy bridge. */
export async function readRunningWatches(store: Store, cluster: string): Promise<ReadonlySet<string> | undefined> {
  const heartbeat = await readHeartbeat(store, cluster);
  return heartbeat && isHealthy(heartbeat, store.clock.now()) ? heartbeat.watching : undefined;
}
