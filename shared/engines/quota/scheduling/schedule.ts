import { groupBy } from "#util/group-by.ts";
import type { Model } from "../model.ts";
import type { Queue } from "../queues/queue.ts";
import { Bookings } from "./bookings.ts";
import { Cycle } from "./cycle.ts";
import { compareTurns, type Head, Line } from "./line.ts";
import { planPreemptors } from "./preemptors.ts";
import type { Entry } from "./screening.ts";
import { awaitsLeftovers, OVERLAP, PODS_NOT_READY, Session, waitForVictims } from "./session.ts";

/**
 * Admits what fits, and preempts for what may. Takes every queue of the trees that it is to schedule, each with its
 * entries as `lineUp` gives them. Answers with the lines, and with the Workloads that it admitted or evicted, in order.
 */
export function schedule(pending: ReadonlyMap<Queue, readonly Entry[]>, model: Model, hasUnready: boolean) {
  const session = new Session(model, new Bookings(), hasUnready);
  const lines = [...pending].map(([queue, entries]) => new Line(queue, entries, session));

  // 1. What earlier victims release goes to their preemptors.
  for (const tree of groupBy(lines, ({ queue }) => queue.root).values()) {
    servePreemptors(planPreemptors(tree, model), session);
  }
  // 2. All others take turns, until no line moves.
  for (let open = lines; open.length > 0; ) {
    const heads = open.flatMap((line) => line.head() ?? []);
    const moved = new Cycle(session).run(heads);
    open = heads.map(({ line }) => line).filter(({ queue }) => moved.has(queue.root));
  }
  // 3. Those that are left learn why.
  for (const line of lines) line.close();
  session.bookings.cancel();
  return { lines, claimed: session.claimed };
}

function servePreemptors(heads: readonly Head[], session: Session): void {
  const { bookings } = session;
  for (const { draft, queue, ruling } of heads) bookings.book(draft, queue, ruling);
  for (const head of heads.toSorted((a, b) => compareTurns(a.draft, b.draft))) {
    const { entry, draft, queue, line, ruling } = head;
    const mustWait = ruling.victims.length > 0 || line.isBlocked || !bookings.fitsNow(queue, ruling.usage);
    if (mustWait) line.keepBooked(entry, awaitsLeftovers(draft) ? OVERLAP : waitForVictims(ruling));
    else if (session.waitsForPods) line.keepBooked(entry, PODS_NOT_READY);
    else session.admit(head);
  }
}
