import * as z from "zod";
import { copyCheckpoint, deleteOlderCheckpoints, Pointer, readCheckpoint, readPointer } from "./checkpoints.ts";
import { openEntry, readEntries } from "./entries.ts";
import { fold } from "./fold.ts";
import { FORMAT, parseStored } from "./format.ts";
import { emptySnapshot, type Snapshot } from "./snapshot.ts";
import { type Store, sortable, type Table } from "./store.ts";

const KEEP_EVERY_MS = 60 * 60_000;
const RETENTION_MS = 24 * KEEP_EVERY_MS;

/** A checkpoint that is kept for replays, and when it was. */
const KeptCheckpoint = Pointer.extend({ at: z.number() });
type KeptCheckpoint = z.infer<typeof KeptCheckpoint>;

const pagesOf = (scope: string) => `${scope}#past`;
const keptKey = (scope: string, seq: number) => ({ pk: `past#${scope}`, sk: sortable(seq) });

/**
 * Keeps a copy of at most one checkpoint an hour. Returns the newest that is a day old: nothing before it is
 * needed any more.
 */
export async function keepForReplay(store: Store, scope: string, pointer: Pointer): Promise<Pointer | undefined> {
  const { table, clock } = store;
  const at = clock.now();
  const kept = await readKept(table, scope);
  const isDue = Math.abs(at - (kept.at(-1)?.at ?? -Infinity)) >= KEEP_EVERY_MS;
  if (isDue && (await copyCheckpoint(store, scope, pagesOf(scope), pointer))) {
    await table.put(keptKey(scope, pointer.seq), { format: FORMAT, ...pointer, at });
  }

  const base = kept.findLast((one) => at - one.at >= RETENTION_MS && one.seq <= pointer.seq);
  if (!base) return undefined;
  for (const { seq } of kept) if (seq < base.seq) await table.delete(keptKey(scope, seq));
  await deleteOlderCheckpoints(table, pagesOf(scope), base);
  return base;
}

/** The fold of the entries up to a moment, or else the earliest moment that can still be replayed. */
export async function snapshotAt(
  { table, clock }: Store,
  scope: string,
  at: number,
): Promise<{ snapshot: Snapshot } | { earliest: number }> {
  const kept = await readKept(table, scope);
  const latestBefore = kept.findLast((candidate) => candidate.at <= at);
  const start = latestBefore ? await readCheckpoint(table, pagesOf(scope), latestBefore) : emptySnapshot();
  const snapshot = start && (await replay(table, scope, start, at));
  if (snapshot) return { snapshot };

  // A journal that was truncated before any checkpoint was kept has only its latest one.
  const latest = await readPointer(table, scope);
  const last = latest && (await readCheckpoint(table, scope, latest));
  const recent = last && (await replay(table, scope, last, at));
  return recent ? { snapshot: recent } : { earliest: kept.find((later) => later.at > at)?.at ?? clock.now() };
}

/** Undefined where an entry is missing, or the start is itself later than the moment. */
async function replay(table: Table, scope: string, snapshot: Snapshot, at: number): Promise<Snapshot | undefined> {
  for await (const stored of readEntries(table, scope, { from: sortable(snapshot.seq) })) {
    const isStart = stored.seq === snapshot.seq;
    if (isStart ? stored.token !== snapshot.token || stored.at > at : stored.seq !== snapshot.seq + 1) return undefined;
    if (stored.at > at) break;
    if (!isStart) fold(snapshot, openEntry(stored));
  }
  return snapshot;
}

async function readKept(table: Table, scope: string): Promise<KeptCheckpoint[]> {
  const kept: KeptCheckpoint[] = [];
  for await (const item of table.query({ pk: keptKey(scope, 0).pk })) kept.push(parseStored(KeptCheckpoint, item));
  return kept;
}
