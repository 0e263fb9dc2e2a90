import type { Write } from "#contract/engine.ts";
import type { Snapshot } from "#journal/snapshot.ts";
import { unlessFromFastClock } from "#journal/store.ts";
import { describeObject } from "#kube/object.ts";
import type { InFlight } from "./in-flight.ts";

/** A backlog is this many writes under way, or any claim. A burst is this many claims, and ends a second after them. */
const BACKLOG = 10;
const BURST_MS = 1000;
const MIN_INTERVAL_MS = 10_000;
const PER_KIND_IN_A_BURST = 3;

export function isLowPriority(write: Write): boolean {
  return "isLowPriority" in write && write.isLowPriority === true;
}

/** Delays writes that only report, such as a queue's figures, while more urgent writes need the API server. */
export class LowPriorityLimiter {
  #burstEndsAt = 0;

  /** Those that may go now, and when to ask again for the rest. */
  allow(
    writes: Write[],
    { attempts }: Snapshot,
    inFlight: InFlight,
    now: number,
  ): { allowed: Write[]; wakeAt?: number } {
    if (inFlight.count("claims") >= BACKLOG) this.#burstEndsAt = now + BURST_MS;
    const isBurst = now < this.#burstEndsAt;
    if (!isBurst && inFlight.count("claims") === 0 && inFlight.size < BACKLOG) return { allowed: writes };

    const writtenAt = ({ resource, target }: Write) =>
      unlessFromFastClock(attempts.get(describeObject(resource, target))?.at ?? 0, now);
    const due = writes
      .map((write) => ({ write, at: writtenAt(write) }))
      .filter(({ at }) => now - at >= MIN_INTERVAL_MS)
      .sort((a, b) => a.at - b.at)
      .map(({ write }) => write);
    const allowed = isBurst ? firstOfEachKind(due) : due;
    return { allowed, wakeAt: allowed.length < writes.length ? now + BURST_MS : undefined };
  }
}

/** By kind, so that thousands of one do not starve the few of another. */
function firstOfEachKind(writes: Write[]): Write[] {
  const counts = new Map<string, number>();
  return writes.filter(({ resource: { kind } }) => {
    const count = (counts.get(kind) ?? 0) + 1;
    counts.set(kind, count);
    return count <= PER_KIND_IN_A_BURST;
  });
}
