import type { Note } from "#contract/engine.ts";
import { earliest } from "#toolkit/timing.ts";
import type { Usage } from "../amounts.ts";
import { foreignOwnerNote } from "../jobs/reconciler.ts";
import type { Model } from "../model.ts";
import type { Holding, Queue } from "../queues/queue.ts";
import { StatsByQueue } from "../queues/stats.ts";
import { compareTurns, lineUp } from "../scheduling/pending-queue.ts";
import type { Entry } from "../scheduling/entry.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import { workloadNote } from "../workloads/write.ts";

/** A Workload that is ready for the scheduler. */
export interface Member {
  desired: DesiredWorkload;
  /** The ClusterQueue that it holds quota in, or else the one that it asks. Empty where it leads to none. */
  queueName: string;
  held: Usage | undefined;
  entry: Entry | undefined;
  /** As last given. The runtime passes quickly over a note that keeps its identity. */
  note: Note | undefined;
}

/** What a decision made of the Workloads of one roster. */
interface Outcome {
  edited: readonly DesiredWorkload[];
  notes: readonly Note[];
  statsByQueue: StatsByQueue;
  wakeAt?: number;
}

/** The Workloads of one ClusterQueue. Another takes its place when any comes or goes. */
export class Roster {
  /** In the order of their turns. */
  readonly members: readonly Member[];
  readonly entries: readonly Entry[];
  readonly holding: Holding[] = [];
  /** Whether a Workload that holds quota lacks ready pods. */
  readonly hasUnready: boolean;
  #outcome: Outcome | undefined;

  constructor(members: Member[], queue: Queue | undefined) {
    this.members = members.sort((a, b) => compareTurns(a.desired, b.desired));
    const entries: Entry[] = [];
    for (const { desired, entry, held } of members) {
      if (entry) entries.push(entry);
      if (held) this.holding.push({ desired, usage: held });
    }
    this.entries = queue ? lineUp(entries, queue) : [];
    this.hasUnready = this.holding.some(({ desired }) => !desired.is("PodsReady"));
  }

  /** To be called when the scheduler has touched any of its DesiredWorkloads. */
  reopen(): void {
    this.#outcome = undefined;
  }

  /** Whether the time has come for any of its Workloads. */
  isDue(now: number): boolean {
    return (this.#outcome?.wakeAt ?? Infinity) <= now;
  }

  outcome(model: Model): Outcome {
    this.#outcome ??= this.#conclude(model);
    return this.#outcome;
  }

  #conclude(model: Model): Outcome {
    const notes: Note[] = [];
    for (const member of this.members) {
      const note = workloadNote(member.desired);
      if (note?.reason !== member.note?.reason || note?.message !== member.note?.message) member.note = note;
      if (member.note) notes.push(member.note);
      const ownerNote = foreignOwnerNote(member.desired);
      if (ownerNote) notes.push(ownerNote);
    }
    const workloads = this.members.map(({ desired }) => desired);
    return {
      edited: workloads.filter((desired) => desired.isEdited),
      notes,
      statsByQueue: StatsByQueue.count(workloads, model),
      wakeAt: earliest(workloads.map(({ wakeAt }) => wakeAt)),
    };
  }
}
