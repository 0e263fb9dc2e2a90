import { groupBy } from "#util/group-by.ts";
import type { Model } from "../model.ts";
import { isLeaving, permits } from "../preemption/candidates.ts";
import type { Holder } from "../queues/queue.ts";
import type { Bookings } from "./bookings.ts";
import type { Head, Line } from "./line.ts";
import { judge, succeeds } from "./ruling.ts";

/** Runs a function while the preemptors' quota is booked. */
type WhileBooked = (look: (bookings: Bookings) => void) => void;

/**
 * The Workloads that may compete for what is released to preemptors that borrow, at most one from each other queue.
 * One competes if it could evict such a preemptor as soon as that is admitted. With fair sharing it also does if it
 * would otherwise evict somebody else, or if it needs all that the preemptor does, so that no eviction was in vain.
 */
export function rivalsOf(preemptors: readonly Head[], lines: readonly Line[], model: Model, whileBooked: WhileBooked) {
  const borrowers = preemptors.filter(({ ruling }) => ruling.borrowLevel > 0);
  if (borrowers.length === 0) return [];
  const { fairSharing } = model.settings;
  const taken = new Set(preemptors.map(({ line }) => line));
  const heads = lines
    .filter((line) => !taken.has(line) && (fairSharing ?? line.queue.preempts))
    .flatMap((line) => firstWithRoom(line, model) ?? [])
    // A victim that took its quota back would be evicted again, for ever.
    .filter(({ draft }) => !draft.is("Preempted"));
  const reclaims = ({ draft, queue }: Head) =>
    borrowers.some((borrower) => permits(queue.spec.preemption.reclaimWithinCohort, draft, borrower.draft));
  if (!fairSharing) return heads.filter((head) => head.ruling.borrowLevel === 0 && reclaims(head));

  const evicting = new Set<Head>();
  whileBooked((bookings) => {
    for (const head of heads) {
      const { victims } = judge({ draft: head.draft, queue: head.queue, model, bookings }, head.entry.demand.podSets);
      if (victims.some(({ holder }) => !isLeaving(holder))) evicting.add(head);
    }
  });
  const needsAsMuch = ({ ruling: { usage } }: Head) =>
    borrowers.some(({ ruling }) => [...ruling.usage].every(([key, amount]) => (usage.get(key) ?? 0n) >= amount));
  const firstBorrowers = [...groupBy(borrowers, ({ queue }) => queue).values()].flatMap((own) => own[0] ?? []);
  return heads
    .filter((head) => reclaims(head) || evicting.has(head) || needsAsMuch(head))
    .filter((head) => !firstBorrowers.some((borrower) => wouldEvict(borrower, head, model)));
}

/** Whether the preemptor would take the quota straight back, if the other were admitted. */
function wouldEvict({ entry, draft, queue }: Head, other: Head, model: Model): boolean {
  const admitted = { draft: other.draft, queue: other.queue, usage: other.ruling.usage };
  other.queue.holders.push(admitted);
  other.queue.charge(admitted.usage);
  const { victims } = judge({ draft, queue, model }, entry.demand.podSets);
  other.queue.refund(admitted.usage);
  other.queue.holders.pop();
  return victims.some(({ holder }) => holder === admitted);
}

/** The first in line that free quota, or that of Workloads which are leaving anyway, has room for. */
function firstWithRoom(line: Line, model: Model): Head | undefined {
  const { queue, entries } = line;
  const spares = (holder: Holder) => !isLeaving(holder);
  const tried = new Set<string>();
  for (const entry of queue.isStrict ? entries.slice(0, 1) : entries) {
    const { draft, demand, isStalled } = entry;
    if (isStalled || tried.has(demand.shape)) continue;
    tried.add(demand.shape);
    const ruling = judge({ draft, queue, model, spares }, demand.podSets);
    if (succeeds(ruling)) return { entry, draft, queue, line, ruling };
  }
  return undefined;
}
