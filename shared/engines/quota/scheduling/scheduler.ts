import { groupBy } from "#util/group-by.ts";
import { max, min, type Usage } from "../amounts.ts";
import type { Model } from "../model.ts";
import { preempt, withoutVictims } from "../preemption/preempt.ts";
import type { Queue } from "../queues/queue.ts";
import type { QuotaNode } from "../tree/node.ts";
import type { DesiredWorkload, Wait } from "../workloads/desired.ts";
import { reserve } from "../workloads/transitions.ts";
import { Bookings } from "./assumed-quota.ts";
import type { Entry } from "./entry.ts";
import { type Nomination, succeeds } from "./nomination.ts";
import { inTurn } from "./order.ts";
import { compareTurns, type Head, PendingQueue } from "./pending-queue.ts";
import { planPreemptors } from "./preemptors.ts";

/**
 * Admits what fits, and preempts for what may. Takes every queue of the trees that it is to schedule, each with its
 * entries as `lineUp` gives them. Answers with the lines, and with the Workloads that it admitted or evicted, in order.
 */
export function schedule(pending: ReadonlyMap<Queue, readonly Entry[]>, model: Model, hasUnready: boolean) {
  const session = new Session(model, new Bookings(), hasUnready);
  const lines = [...pending].map(([queue, entries]) => new PendingQueue(queue, entries, session));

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
  for (const { desired, queue, nomination } of heads) bookings.book(desired, queue, nomination);
  for (const head of heads.toSorted((a, b) => compareTurns(a.desired, b.desired))) {
    const { entry, desired, queue, line, nomination } = head;
    const mustWait = nomination.victims.length > 0 || line.isBlocked || !bookings.fitsNow(queue, nomination.usage);
    if (mustWait) line.keepBooked(entry, awaitsLeftovers(desired) ? OVERLAP : waitForVictims(nomination));
    else if (session.waitsForPods) line.keepBooked(entry, PODS_NOT_READY);
    else session.admit(head);
  }
}

export const OVERLAP = {
  reason: "WaitingForPreemptedWorkloads",
  message:
    "Workload has overlapping preemption targets with another workload, but will fit after these preemptions complete",
};

export const PODS_NOT_READY = {
  reason: "WaitingForPodsReady",
  message: "waiting for all admitted workloads to be in PodsReady condition",
};

/** The admissions, evictions and bookings of one decision. */
export class Session {
  readonly model: Model;
  readonly bookings: Bookings;
  /** The Workloads admitted or evicted so far, in order. */
  readonly claimed: DesiredWorkload[] = [];
  /** Whether a Workload that holds quota lacks ready pods. */
  #hasUnready: boolean;

  constructor(model: Model, bookings: Bookings, hasUnready: boolean) {
    this.model = model;
    this.bookings = bookings;
    this.#hasUnready = hasUnready;
  }

  get admitsOneAtATime(): boolean {
    const { enable, blockAdmission } = this.model.settings.waitForPodsReady;
    return enable && blockAdmission;
  }

  get waitsForPods(): boolean {
    return this.admitsOneAtATime && this.#hasUnready;
  }

  admit({ entry, desired, queue, line, nomination }: Head): void {
    reserve(desired, { clusterQueue: queue.name, podSetAssignments: nomination.podSets }, queue.fact);
    this.bookings.admit(desired, queue, nomination.usage);
    line.remove(entry);
    this.claimed.push(desired);
    this.#hasUnready = true;
  }

  /** Evicts the head's victims, keeps their quota for it, and lets its line go on. */
  preemptFor(head: Head): void {
    const { entry, desired, queue, line, nomination } = head;
    this.claimed.push(...preempt(head, nomination.victims));
    this.bookings.book(desired, queue, nomination);
    line.keepBooked(entry, nomination.victims.length > 0 ? waitForVictims(nomination) : OVERLAP);
    if (nomination.victims.length > 0) line.countPreemptor();
  }
}

export function waitForVictims({ wait, victims }: Nomination): Wait {
  const pending = `${wait.message && `${wait.message}. `}Pending the preemption of ${victims.length} workload(s)`;
  return {
    reason: OVERLAP.reason,
    message: victims.length > 0 ? pending : "Pending the preemptions of other workloads",
  };
}

/** Whether it has no victims of its own, and only waits for what others' victims leave over. */
export function awaitsLeftovers(desired: DesiredWorkload): boolean {
  return desired.condition("QuotaReserved")?.message === OVERLAP.message;
}

const LOST_RACE = { reason: "WaitingForQuota", message: "Workload no longer fits after processing another workload" };

/** One turn for the head of every line. */
export class Cycle {
  readonly #session: Session;
  /** Kept from later heads until the cycle ends. */
  readonly #guarded: { queue: Queue; usage: Usage }[] = [];
  /** The roots of the trees in which a head was admitted or booked. */
  readonly #changed = new Set<QuotaNode>();
  readonly #moved = new Set<QuotaNode>();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Returns the roots of the trees in which a line moved on. */
  run(heads: readonly Head[]): ReadonlySet<QuotaNode> {
    // Turns matter only in a tree where some head can succeed.
    const contested = new Set(heads.filter(({ nomination }) => succeeds(nomination)).map(({ queue }) => queue.root));
    const competes = ({ queue, nomination }: Head) => nomination.result !== "noFit" && contested.has(queue.root);
    for (const head of heads) if (!competes(head)) this.#fail(head);
    for (const head of inTurn(heads.filter(competes), this.#session.model.settings)) this.#consider(head);
    for (const { queue, usage } of this.#guarded) queue.refund(usage);
    return new Set([...this.#moved, ...this.#changed]);
  }

  #consider(head: Head): void {
    const { queue, nomination } = head;
    if (!succeeds(nomination)) {
      // A queue that can reclaim from anyone need not guard its quota against borrowers.
      if (queue.spec.preemption.reclaimWithinCohort !== "Any") this.#guard(queue, entitlement(head));
      return this.#fail(head);
    }
    // After an earlier head's turn, the same victims may be taken, needless or no longer fair.
    const isStale = nomination.victims.length > 0 && this.#changed.has(queue.root);
    this.#serve(isStale ? this.#testAgain(head) : head);
  }

  #serve(head: Head): void {
    const { queue, line, nomination } = head;
    const hasRoom = succeeds(nomination) && withoutVictims(nomination.victims, () => queue.fits(nomination.usage));
    if (!hasRoom) line.retry(LOST_RACE);
    else if (nomination.result === "fit") this.#admit(head);
    else this.#preempt(head);
  }

  #admit(head: Head): void {
    const { queue, line, nomination } = head;
    if (line.isBlocked) return line.stop();
    if (this.#session.waitsForPods) {
      this.#guard(queue, nomination.usage);
      return line.hold(head, PODS_NOT_READY);
    }
    if (!this.#session.bookings.fitsNow(queue, nomination.usage)) return line.retry(LOST_RACE);
    this.#session.admit(head);
    this.#changed.add(queue.root);
  }

  #preempt(head: Head): void {
    if (!head.line.mayPreempt) return head.line.stop();
    this.#session.preemptFor(head);
    this.#changed.add(head.queue.root);
  }

  /** Nobody is evicted for the sake of quota that is only guarded. */
  #testAgain(head: Head): Head {
    for (const { queue, usage } of this.#guarded) queue.refund(usage);
    const tested = head.line.test(head.entry);
    for (const { queue, usage } of this.#guarded) queue.charge(usage);
    return tested;
  }

  #fail(head: Head): void {
    if (head.line.fail(head)) this.#moved.add(head.queue.root);
  }

  #guard(queue: Queue, usage: Usage): void {
    this.#session.bookings.setAside(queue, usage);
    this.#guarded.push({ queue, usage });
  }
}

/** The part of a request that later heads must leave alone, though the Workload cannot have it yet. */
function entitlement({ queue, nomination }: Head): Usage {
  return new Map(
    [...nomination.usage].map(([key, amount]) => {
      const { nominal, borrowingLimit, usage } = queue.account(key);
      const beyondNominal = nomination.borrowLevel > 0 ? borrowingLimit : 0n;
      return [key, beyondNominal === undefined ? amount : max(0n, min(amount, nominal + beyondNominal - usage))];
    }),
  );
}
