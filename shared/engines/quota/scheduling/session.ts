import type { Model } from "../model.ts";
import { preempt } from "../preemption/preempt.ts";
import type { Draft, Wait } from "../workloads/draft.ts";
import { reserve } from "../workloads/transitions.ts";
import type { Bookings } from "./bookings.ts";
import type { Head } from "./line.ts";
import type { Ruling } from "./ruling.ts";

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
  readonly claimed: Draft[] = [];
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

  admit({ entry, draft, queue, line, ruling }: Head): void {
    reserve(draft, { clusterQueue: queue.name, podSetAssignments: ruling.podSets }, queue.fact);
    this.bookings.admit(draft, queue, ruling.usage);
    line.remove(entry);
    this.claimed.push(draft);
    this.#hasUnready = true;
  }

  /** Evicts the head's victims, keeps their quota for it, and lets its line go on. */
  preemptFor(head: Head): void {
    const { entry, draft, queue, line, ruling } = head;
    this.claimed.push(...preempt(head, ruling.victims));
    this.bookings.book(draft, queue, ruling);
    line.keepBooked(entry, ruling.victims.length > 0 ? waitForVictims(ruling) : OVERLAP);
    if (ruling.victims.length > 0) line.countPreemptor();
  }
}

export function waitForVictims({ wait, victims }: Ruling): Wait {
  const pending = `${wait.message && `${wait.message}. `}Pending the preemption of ${victims.length} workload(s)`;
  return {
    reason: OVERLAP.reason,
    message: victims.length > 0 ? pending : "Pending the preemptions of other workloads",
  };
}

/** Whether it has no victims of its own, and only waits for what others' victims leave over. */
export function awaitsLeftovers(draft: Draft): boolean {
  return draft.condition("QuotaReserved")?.message === OVERLAP.message;
}
