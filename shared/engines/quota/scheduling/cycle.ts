import { max, min, type Usage } from "../amounts.ts";
import { withoutVictims } from "../preemption/victims.ts";
import type { Queue } from "../queues/queue.ts";
import type { QuotaNode } from "../tree/node.ts";
import type { Head } from "./line.ts";
import { inTurn } from "./order.ts";
import { succeeds } from "./ruling.ts";
import { PODS_NOT_READY, type Session } from "./session.ts";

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
    const contested = new Set(heads.filter(({ ruling }) => succeeds(ruling)).map(({ queue }) => queue.root));
    const competes = ({ queue, ruling }: Head) => ruling.result !== "noFit" && contested.has(queue.root);
    for (const head of heads) if (!competes(head)) this.#fail(head);
    for (const head of inTurn(heads.filter(competes), this.#session.model.settings)) this.#consider(head);
    for (const { queue, usage } of this.#guarded) queue.refund(usage);
    return new Set([...this.#moved, ...this.#changed]);
  }

  #consider(head: Head): void {
    const { queue, ruling } = head;
    if (!succeeds(ruling)) {
      // A queue that can reclaim from anyone need not guard its quota against borrowers.
      if (queue.spec.preemption.reclaimWithinCohort !== "Any") this.#guard(queue, entitlement(head));
      return this.#fail(head);
    }
    // After an earlier head's turn, the same victims may be taken, needless or no longer fair.
    const isStale = ruling.victims.length > 0 && this.#changed.has(queue.root);
    this.#serve(isStale ? this.#testAgain(head) : head);
  }

  #serve(head: Head): void {
    const { queue, line, ruling } = head;
    const hasRoom = succeeds(ruling) && withoutVictims(ruling.victims, () => queue.fits(ruling.usage));
    if (!hasRoom) line.retry(LOST_RACE);
    else if (ruling.result === "fit") this.#admit(head);
    else this.#preempt(head);
  }

  #admit(head: Head): void {
    const { queue, line, ruling } = head;
    if (line.isBlocked) return line.stop();
    if (this.#session.waitsForPods) {
      this.#guard(queue, ruling.usage);
      return line.hold(head, PODS_NOT_READY);
    }
    if (!this.#session.bookings.fitsNow(queue, ruling.usage)) return line.retry(LOST_RACE);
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
function entitlement({ queue, ruling }: Head): Usage {
  return new Map(
    [...ruling.usage].map(([key, amount]) => {
      const { nominal, borrowingLimit, usage } = queue.account(key);
      const beyondNominal = ruling.borrowLevel > 0 ? borrowingLimit : 0n;
      return [key, beyondNominal === undefined ? amount : max(0n, min(amount, nominal + beyondNominal - usage))];
    }),
  );
}
