import * as z from "zod";
import { Bytes, compress, decompress, FORMAT, parseStored } from "./format.ts";
import type { Store } from "./store.ts";

/** Three missed heartbeats. */
const SILENT_AFTER_MS = 50_000;

const HeartbeatItem = z.object({ at: z.number(), body: Bytes });

const heartbeatKey = (cluster: string) => ({ pk: `cluster#${cluster}`, sk: "bridge" });

export async function writeHeartbeat({ table, clock }: Store, cluster: string, watching: string[]): Promise<void> {
  await table.put(heartbeatKey(cluster), { format: FORMAT, at: clock.now(), body: compress(watching) });
}

/** The watches that the cluster's bridge runs, or undefined where it has no healthy bridge. */
export async function readRunningWatches({ table, clock }: Store, cluster: string): Promise<Set<string> | undefined> {
  const item = await table.get(heartbeatKey(cluster));
  if (!item) return undefined;
  const { at, body } = parseStored(HeartbeatItem, item);
  return clock.now() - at < SILENT_AFTER_MS ? new Set(z.array(z.string()).parse(decompress(body))) : undefined;
}
