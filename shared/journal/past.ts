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
const Mark = Pointer.extend({ at: z.number() });
type Mark = z.infer<typeof Mark>;

const pagesOf = (scope: string) => `${scope}#past`;
const markKey = (scope: string, seq: number) => ({ pk: `past#${scope}`, sk: sortable(seq) });

/**
 * Keeps a copy of at most one checkpoint an hour. Answers with the newest that is a day old: nothing before it is
 * needed any more.
 */
export async function keepForReplay(store: Store, scope: string, pointer: Pointer): Promise<Pointer | undefined> {
  const { table, clock } = store;
  const at = clock.now();
  const marks = await readMarks(table, scope);
  const isDue = Math.abs(at - (marks.at(-1)?.at ?? -Infinity)) >= KEEP_EVERY_MS;
  if (isDue && (await copyCheckpoint(store, scope, pagesOf(scope), pointer))) {
    await table.put(markKey(scope, pointer.seq), { format: FORMAT, ...pointer, at });
  }

  const base = marks.findLast((mark) => at - mark.at >= RETENTION_MS && mark.seq <= pointer.seq);
  if (!base) return undefined;
  for (const { seq } of marks) if (seq < base.seq) await table.delete(markKey(scope, seq));
  await deleteOlderCheckpoints(table, pagesOf(scope), base);
  return base;
}

/** The fold of the entries up to a moment, or else the earliest moment that can still be replayed. */
export async function snapshotAt(
  { table, clock }: Store,
  scope: string,
  at: number,
): Promise<{ snapshot: Snapshot } | { earliest: number }> {
  const marks = await readMarks(table, scope);
  const mark = marks.findLast((candidate) => candidate.at <= at);
  const start = mark ? await readCheckpoint(table, pagesOf(scope), mark) : emptySnapshot();
  const snapshot = start && (await replay(table, scope, start, at));
  if (snapshot) return { snapshot };

  // A journal that was truncated before any checkpoint was kept has only its latest one.
  const latest = await readPointer(table, scope);
  const last = latest && (await readCheckpoint(table, scope, latest));
  const recent = last && (await replay(table, scope, last, at));
  return recent ? { snapshot: recent } : { earliest: marks.find((later) => later.at > at)?.at ?? clock.now() };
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

async function readMarks(table: Table, scope: string): Promise<Mark[]> {
  const marks: Mark[] = [];
  for await (const item of table.query({ pk: markKey(scope, 0).pk })) marks.push(parseStored(Mark, item));
  return marks;
}
