import type { Pointer } from "./checkpoints.ts";
import { entryKey, readEntries } from "./entries.ts";
import type { Store } from "./store.ts";

const RETENTION_MS = 24 * 60 * 60_000;

/**
 * Deletes oldest first, so that a reader who still finds its last entry also finds every later one. The checkpoint's
 * own entry stays, and with it the newest, from which writers take the next number.
 */
export async function truncate(
  { table, clock }: Store,
  scope: string,
  checkpoint: Pointer,
  hasTime: () => boolean,
): Promise<void> {
  for await (const { seq, at } of readEntries(table, scope, { pageSize: 25 })) {
    if (seq >= checkpoint.seq || clock.now() - at < RETENTION_MS || !hasTime()) return;
    await table.delete(entryKey(scope, seq));
  }
}
