import { max, min, type Usage } from "../amounts.ts";
import type { Model } from "../model.ts";
import type { Victim } from "../preemption/candidates.ts";
import { preempt } from "../preemption/preempt.ts";
import { findVictims, withoutVictims } from "../preemption/victims.ts";
import type { Holder, Queue } from "../queues/queue.ts";
import type { QuotaNode } from "../tree/node.ts";
import type { Draft } from "../workloads/draft.ts";
import { reserve } from "../workloads/transitions.ts";
import type { Head } from "./line.ts";
import { inTurn } from "./order.ts";
import { succeeds } from "./ruling.ts";

const OVERLAP = "Workload has overlapping preemption targets with another workload";
const LOST_RACE = { reason: "WaitingForQuota", message: "Workload no longer fits after processing another workload" };
const PODS_NOT_READY = {
  reason: "WaitingForPodsReady",
  message: "waiting for all admitted workloads to be in PodsReady condition",
};

/** What carries over from one cycle to the next. */
export interface Session {
  model: Model;
  /** The Workloads admitted or evicted so far, in order. */
  claimed: Draft[];
  /** Whether a Workload that holds quota lacks ready pods. */
  hasUnready: boolean;
}

/** One turn for the head of every line. */
export class Cycle {
  readonly #session: Session;
  readonly #bookings: { queue: Queue; usage: Usage }[] = [];
  readonly #gone = new Set<Holder>();
  readonly #fitting: Head[] = [];
  readonly #moved = new Set<QuotaNode>();

  constructor(session: Session) {
    this.#session = session;
  }

  /** Returns the roots of the trees in which a line moved on. */
  run(heads: readonly Head[]): ReadonlySet<QuotaNode> {
    // Turns and bookings matter only in a tree where some head can succeed.
    const contested = new Set(heads.filter(({ ruling }) => succeeds(ruling)).map(({ queue }) => queue.root));
    const competes = ({ queue, ruling }: Head) => ruling.result !== "noFit" && contested.has(queue.root);
    for (const head of heads) if (!competes(head)) this.#fail(head);
    for (const head of inTurn(heads.filter(competes), this.#session.model.settings)) this.#consider(head);

    // So far the tree showed bookings as taken and victims as gone. Admission goes by what is really held.
    for (const { queue, usage } of this.#bookings) queue.refund(usage);
    for (const { queue, usage } of this.#gone) queue.charge(usage);
    for (const head of this.#fitting) this.#admit(head);
    return this.#moved;
  }

  #consider(head: Head): void {
    const { queue, line, ruling } = head;
    if (!succeeds(ruling)) {
      // A queue that can reclaim from anyone need not guard its quota against borrowers.
      if (queue.spec.preemption.reclaimWithinCohort !== "Any") this.#book(queue, entitlement(head));
      return this.#fail(head);
    }
    if (ruling.victims.some(({ holder }) => this.#gone.has(holder))) return this.#reconsider(head);
    if (!withoutVictims(ruling.victims, () => queue.fits(ruling.usage))) return line.retry(LOST_RACE);
    if (ruling.result === "preempt") return this.#preempt(head, ruling.victims);
    this.#book(queue, ruling.usage);
    this.#fitting.push(head);
  }

  /** For a head that shares a victim with an earlier one. */
  #reconsider(head: Head): void {
    const { draft, queue, line, ruling } = head;
    const reason = "WaitingForPreemptedWorkloads";
    if (queue.fits(ruling.usage)) {
      this.#book(queue, ruling.usage);
      return line.hold(head, { reason, message: `${OVERLAP}, but will fit after these preemptions complete` });
    }
    const spares = (holder: Holder) => this.#gone.has(holder);
    const victims = findVictims({ draft, queue, model: this.#session.model, spares }, ruling.usage);
    if (victims.length > 0) this.#preempt(head, victims);
    else line.hold(head, { reason, message: OVERLAP });
  }

  #preempt(head: Head, victims: readonly Victim[]): void {
    const { queue, line, ruling } = head;
    this.#session.claimed.push(...preempt(head, victims));
    queue.root.turnover++;
    this.#book(queue, ruling.usage);
    for (const { holder } of victims) {
      this.#gone.add(holder);
      holder.queue.refund(holder.usage);
    }
    const message = `${ruling.wait.message}. Pending the preemption of ${victims.length} workload(s)`;
    line.hold(head, { reason: "WaitingForPreemptedWorkloads", message });
  }

  #admit(head: Head): void {
    const { draft, queue, line, ruling } = head;
    const { enable, blockAdmission } = this.#session.model.settings.waitForPodsReady;
    if (enable && blockAdmission && this.#session.hasUnready) return line.hold(head, PODS_NOT_READY);
    if (!queue.fits(ruling.usage)) return line.retry(LOST_RACE);

    reserve(draft, { clusterQueue: queue.name, podSetAssignments: ruling.podSets }, queue.fact);
    queue.hold(draft, ruling.usage);
    line.advance();
    this.#session.claimed.push(draft);
    this.#session.hasUnready = true;
    this.#moved.add(queue.root);
  }

  #fail(head: Head): void {
    if (head.line.fail(head)) this.#moved.add(head.queue.root);
  }

  #book(queue: Queue, usage: Usage): void {
    queue.charge(usage);
    this.#bookings.push({ queue, usage });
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
