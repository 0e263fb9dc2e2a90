import type { View } from "#contract/engine.ts";
import { linkJobs } from "../jobs/job-info.ts";
import { reconcileJobs } from "../jobs/reconciler.ts";
import { unheldStarts } from "../jobs/unreserved.ts";
import { screen } from "../scheduling/entry.ts";
import { watches } from "../versions/v1beta2.ts";
import { chargeOf } from "../workloads/charge.ts";
import { type DecisionClock, type DesiredWorkload, isLocked } from "../workloads/desired.ts";
import { readWorkloads } from "../workloads/read.ts";
import { tend } from "../workloads/reconcile.ts";
import type { Terms } from "./model-changes.ts";
import type { Member } from "./queue-workloads.ts";

/** Takes the Workloads and jobs of the view as far as each goes whatever the others do, which is up to its line. */
export function prepare(view: View, terms: Terms, clock: DecisionClock) {
  const { model, trees } = terms;
  const workloads = readWorkloads(view, model, clock);
  linkJobs(view, workloads);

  // Settled before any DesiredWorkload is edited: what this plan frees counts only once it is seen.
  const members = workloads.map((desired) => memberOf(desired, terms));
  const unreserved = members.filter(({ desired }) => !desired.lock && !desired.is("QuotaReserved"));
  const strays = unheldStarts(view, workloads);

  // Jobs go first, so that no deadline is enforced on a Workload whose job is ready or done.
  const jobs = reconcileJobs(view, model, workloads);
  for (const desired of workloads) if (!isLocked(desired) && !desired.spends) tend(desired, model, trees);
  for (const member of unreserved) if (!member.desired.is("Finished")) enter(member, view, terms);
  return { members, jobs, strays: [...strays, ...jobs.unreserved, ...jobs.orphanedPods] };
}

function memberOf(desired: DesiredWorkload, { model }: Terms): Member {
  const admission = desired.heldAdmission;
  const queueName = admission?.clusterQueue ?? model.localQueues.facts.get(desired.localQueueKey)?.spec.clusterQueue;
  return {
    desired,
    queueName: queueName ?? "",
    held: admission && chargeOf(desired),
    entry: undefined,
    note: undefined,
  };
}

function enter(member: Member, view: View, { model, trees }: Terms): void {
  const { desired } = member;
  member.entry = screen(desired, model, trees);
  // Quota set aside for a Workload that cannot be written would lie idle.
  if (!member.entry || !view.isBackingOff(watches.workloads.resource, desired.workload.metadata)) return;
  member.entry.isStalled = true;
  desired.note ??= { reason: "PendingEvaluation", message: "It is passed over while writes to it are held back" };
}
