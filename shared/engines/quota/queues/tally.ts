import { addTo, type Usage } from "../amounts.ts";
import type { Model } from "../model.ts";
import { chargeOf } from "../workloads/charge.ts";
import type { Draft } from "../workloads/draft.ts";

class Total {
  count = 0;
  readonly usage = new Map<string, bigint>();

  add(usage: Usage, count = 1): void {
    this.count += count;
    for (const [key, amount] of usage) addTo(this.usage, key, amount);
  }
}

/** The figures in one queue's status. */
export class Tally {
  pending = 0;
  readonly reserving = new Total();
  readonly admitted = new Total();

  static sum(parts: readonly Tally[]): Tally {
    const sum = new Tally();
    for (const { pending, reserving, admitted } of parts) {
      sum.pending += pending;
      sum.reserving.add(reserving.usage, reserving.count);
      sum.admitted.add(admitted.usage, admitted.count);
    }
    return sum;
  }
}

const NOTHING = new Tally();

/** Tallies by the object key of a queue. Only LocalQueues have a namespace, so the two kinds cannot collide. */
export class Tallies {
  readonly #tallies = new Map<string, Tally>();

  /** Counts each Workload as it will be once the plan is carried out. */
  static count(drafts: readonly Draft[], { localQueues }: Model): Tallies {
    const tallies = new Tallies();
    for (const draft of drafts) {
      const local = localQueues.facts.get(draft.localQueueKey)?.spec;
      const admission = draft.heldAdmission;
      if (admission) {
        tallies.#countHolder(admission.clusterQueue, draft);
        if (local?.clusterQueue === admission.clusterQueue) tallies.#countHolder(draft.localQueueKey, draft);
      } else if (local?.stopPolicy === "None" && draft.wantsQuota) {
        tallies.#open(local.clusterQueue).pending++;
        tallies.#open(draft.localQueueKey).pending++;
      }
    }
    return tallies;
  }

  /** A tally that only one of the parts has keeps its identity. */
  static sum(parts: readonly Tallies[]): Tallies {
    const sum = new Tallies();
    for (const part of parts) {
      part.#tallies.forEach((tally, key) => {
        const other = sum.#tallies.get(key);
        sum.#tallies.set(key, other ? Tally.sum([other, tally]) : tally);
      });
    }
    return sum;
  }

  of(key: string): Tally {
    return this.#tallies.get(key) ?? NOTHING;
  }

  #open(key: string): Tally {
    const tally = this.#tallies.get(key) ?? new Tally();
    this.#tallies.set(key, tally);
    return tally;
  }

  #countHolder(key: string, draft: Draft): void {
    const { reserving, admitted } = this.#open(key);
    const usage = chargeOf(draft);
    reserving.add(usage);
    if (draft.is("Admitted")) admitted.add(usage);
  }
}
