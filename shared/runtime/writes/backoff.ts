import type { Attempt } from "#journal/snapshot.ts";
import { unlessFromFastClock } from "#journal/store.ts";

/** A conflict or two is ordinary, and waiting after one would cost an object its place in a queue. */
const FREE_ATTEMPTS = 2;
const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 60_000;

/** When the subject may be tried again. After a success, only a repeat of the same `hash` has to wait. */
export function nextAttemptAt(last: Attempt | undefined, hash?: string): number {
  if (!last || (last.failure === undefined && last.hash !== hash)) return 0;
  const delay = last.streak > FREE_ATTEMPTS ? FIRST_DELAY_MS * 2 ** (last.streak - FREE_ATTEMPTS - 1) : 0;
  const wait = Math.min(MAX_DELAY_MS, Math.max(delay, last.retryAfterMs ?? 0));
  return wait > 0 ? last.at + wait : 0;
}

/** Whether `dueAt` is still ahead. A time beyond the longest backoff came from a fast clock, and is ignored. */
export function isWaiting(dueAt: number, now: number): boolean {
  return unlessFromFastClock(dueAt, now, MAX_DELAY_MS) > now;
}
