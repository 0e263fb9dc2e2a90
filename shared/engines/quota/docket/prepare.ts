import type { View } from "#contract/engine.ts";
import { strayStarts } from "../jobs/open-starts.ts";
import { linkJobs } from "../jobs/owners.ts";
import { JobRound } from "../jobs/round.ts";
import { screen } from "../scheduling/screening.ts";
import { watches } from "../versions/v1beta2.ts";
import { chargeOf } from "../workloads/charge.ts";
import type { DecisionClock, Draft } from "../workloads/draft.ts";
import { tend } from "../workloads/life-cycle.ts";
import { readWorkloads } from "../workloads/read.ts";
import { isUnsettled } from "../workloads/unreadable.ts";
import type { Member } from "./roster.ts";
import type { Terms } from "./terms.ts";

/** Takes the Workloads and jobs of the view as far as each goes whatever the others do, which is up to its line. */
export function prepare(view: View, terms: Terms, clock: DecisionClock) {
  const { model, forest } = terms;
  const drafts = readWorkloads(view, model, clock);
  linkJobs(view, drafts);

  // Settled before any draft is edited: what this plan frees counts only once it is seen.
  const members = drafts.map((draft) => memberOf(draft, terms));
  const unreserved = members.filter(({ draft }) => !draft.lock && !draft.is("QuotaReserved"));
  const strays = strayStarts(view, drafts);

  // Jobs go first, so that no deadline is enforced on a Workload whose job is ready or done.
  const jobs = new JobRound(view, model, drafts);
  for (const draft of drafts) if (!isUnsettled(draft) && !draft.spends) tend(draft, model, forest);
  for (const member of unreserved) if (!member.draft.is("Finished")) enter(member, view, terms);
  return { members, jobs, strays: [...strays, ...jobs.unreserved, ...jobs.leftPods] };
}

function memberOf(draft: Draft, { model }: Terms): Member {
  const admission = draft.heldAdmission;
  const queueName = admission?.clusterQueue ?? model.localQueues.facts.get(draft.localQueueKey)?.spec.clusterQueue;
  return { draft, queueName: queueName ?? "", held: admission && chargeOf(draft), entry: undefined, note: undefined };
}

function enter(member: Member, view: View, { model, forest }: Terms): void {
  const { draft } = member;
  member.entry = screen(draft, model, forest);
  // Quota set aside for a Workload that cannot be written would lie idle.
  if (!member.entry || !view.isBackingOff(watches.workloads.resource, draft.workload.metadata)) return;
  member.entry.isStalled = true;
  draft.note ??= { reason: "PendingEvaluation", message: "It is passed over while writes to it are held back" };
}
