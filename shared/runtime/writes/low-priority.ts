import type { Write } from "#contract/engine.ts";
import { believed } from "#journal/store.ts";
import { describeObject } from "#kube/object.ts";
import type { ReconcileRun } from "#runtime/reconcile/run.ts";

/** A backlog is this many writes under way, or any claim. A rush is this many claims, and lasts a little longer. */
const BACKLOG = 10;
const RUSH_MS = 1000;
const MAX_LAG_MS = 10_000;
const PER_KIND_IN_A_RUSH = 3;

export function isLowPriority(write: Write): boolean {
  return "isLowPriority" in write && write.isLowPriority === true;
}

/** Holds back writes that only report, while they would take the API server's time from those that act. */
export class LowPriorityLimiter {
  #rushEndsAt = 0;

  /** Those that may go now, and when to ask again for the rest. */
  allow({ journal, inFlight, ports }: ReconcileRun, writes: Write[]): { allowed: Write[]; wakeAt?: number } {
    const now = ports.clock.now();
    if (inFlight.count("claims") >= BACKLOG) this.#rushEndsAt = now + RUSH_MS;
    const isRush = now < this.#rushEndsAt;
    if (!isRush && inFlight.count("claims") === 0 && inFlight.size < BACKLOG) return { allowed: writes };

    const writtenAt = ({ resource, target }: Write) =>
      believed(journal.snapshot.attempts.get(describeObject(resource, target))?.at ?? 0, now);
    const due = writes
      .map((write) => ({ write, at: writtenAt(write) }))
      .filter(({ at }) => now - at >= MAX_LAG_MS)
      .sort((a, b) => a.at - b.at)
      .map(({ write }) => write);
    const allowed = isRush ? firstOfEachKind(due) : due;
    return { allowed, wakeAt: allowed.length < writes.length ? now + RUSH_MS : undefined };
  }
}

/** By kind, so that thousands of one do not starve the few of another. */
function firstOfEachKind(writes: Write[]): Write[] {
  const counts = new Map<string, number>();
  return writes.filter(({ resource: { kind } }) => {
    const count = (counts.get(kind) ?? 0) + 1;
    counts.set(kind, count);
    return count <= PER_KIND_IN_A_RUSH;
  });
}
