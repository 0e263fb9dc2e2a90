import { JOB_UID_LABEL } from "../names.ts";
import type { Queue } from "../queues/queue.ts";
import { watches } from "../versions/v1beta2.ts";
import type { Draft } from "../workloads/draft.ts";
import { evict } from "../workloads/transitions.ts";
import { type Contender, isLeaving, type Victim } from "./candidates.ts";

const CAUSES: Record<Victim["reason"], string> = {
  InClusterQueue: "prioritization in the ClusterQueue",
  InCohortReclamation: "reclamation within the cohort",
  InCohortReclaimWhileBorrowing: "reclamation within the cohort while borrowing",
  InCohortFairSharing: "Fair Sharing within the cohort",
};

/** Evicts the victims that are not on their way out yet, and returns them. */
export function preempt({ draft, queue }: Pick<Contender, "draft" | "queue">, victims: readonly Victim[]): Draft[] {
  const fresh = victims.filter(({ holder }) => !isLeaving(holder));
  // An admission that is only claimed may never land, and then the others would have been evicted in vain.
  if (fresh.some(({ holder }) => holder.draft.lock ?? holder.draft.spends)) return [];

  const { uid, labels } = draft.workload.metadata;
  return fresh.map(({ holder, reason }) => {
    const message =
      `Preempted to accommodate a workload (UID: ${uid}, JobUID: ${labels?.[JOB_UID_LABEL] ?? "UNKNOWN"}) ` +
      `due to ${CAUSES[reason]}; preemptor path: ${pathOf(queue)}; preemptee path: ${pathOf(holder.queue)}`;
    holder.draft.set("Preempted", true, reason, message);
    holder.draft.because(`Make room for ${draft.subject}`);
    evict(holder.draft, { reason: "Preempted", message });
    holder.draft.spends = { kind: "evict", reason: "Preempted", preemptor: uid };
    const about = { resource: watches.workloads.resource, target: draft.workload.metadata };
    const summary = `Preempted workload ${holder.draft.key} in ClusterQueue ${holder.queue.name} due to ${CAUSES[reason]}`;
    holder.draft.events.push({ type: "Normal", reason: "PreemptedWorkload", message: summary, about });
    return holder.draft;
  });
}

function pathOf({ path }: Queue): string {
  return path.reduce((below, { name }) => `/${name}${below}`, "");
}
