import { addTo, type Usage } from "../amounts.ts";
import type { Model } from "../model.ts";
import { chargeOf } from "../workloads/charge.ts";
import type { Draft } from "../workloads/draft.ts";

class Total {
  count = 0;
  readonly usage = new Map<string, bigint>();

  add(usage: Usage): void {
    this.count++;
    for (const [key, amount] of usage) addTo(this.usage, key, amount);
  }
}

/** The figures in one queue's status. */
export class Tally {
  pending = 0;
  readonly reserving = new Total();
  readonly admitted = new Total();
}

/** Tallies by the object key of a queue. Only LocalQueues have a namespace, so the two kinds cannot collide. */
export class Tallies {
  readonly #tallies = new Map<string, Tally>();

  /** Counts each Workload as it will be once the plan is carried out. */
  constructor(drafts: readonly Draft[], { localQueues }: Model) {
    for (const draft of drafts) {
      const local = localQueues.facts.get(draft.localQueueKey)?.spec;
      const admission = draft.heldAdmission;
      if (admission) {
        this.#countHolder(admission.clusterQueue, draft);
        if (local?.clusterQueue === admission.clusterQueue) this.#countHolder(draft.localQueueKey, draft);
      } else if (local?.stopPolicy === "None" && draft.wantsQuota) {
        this.of(local.clusterQueue).pending++;
        this.of(draft.localQueueKey).pending++;
      }
    }
  }

  of(key: string): Tally {
    const tally = this.#tallies.get(key) ?? new Tally();
    this.#tallies.set(key, tally);
    return tally;
  }

  #countHolder(key: string, draft: Draft): void {
    const { reserving, admitted } = this.of(key);
    const usage = chargeOf(draft);
    reserving.add(usage);
    if (draft.is("Admitted")) admitted.add(usage);
  }
}
