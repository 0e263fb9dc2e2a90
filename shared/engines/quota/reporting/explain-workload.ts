import { intent, troubleWith } from "#contract/reporting.ts";
import { didYouMean } from "#util/nearest.ts";
import { formatAge } from "#util/time.ts";
import { listOf, sentence } from "#util/words.ts";
import { flavorOf, formatAmount, resourceOf } from "../amounts.ts";
import { foreignOwnerNote } from "../jobs/reconciler.ts";
import { QUEUE_LABEL, WAITING_FOR_PODS } from "../names.ts";
import { queuesBelow } from "../preemption/candidates.ts";
import { chargeOf } from "../workloads/charge.ts";
import { outstandingChecks } from "../workloads/checks.ts";
import { demandOf } from "../workloads/demand.ts";
import { type DesiredWorkload, timeOf } from "../workloads/desired.ts";
import type { ExplainContext, LineInquiry } from "./explain-context.ts";
import { isPreemptedFor, type Naming } from "./naming.ts";
import { needOf } from "./need.ts";
import { clearObstacles } from "./obstacles.ts";
import { askForLess, raisePriority, useOtherQueue, waitForOthers } from "./own-remedies.ts";
import { changePolicy, raiseLimit, raiseQuota } from "./queue-remedies.ts";
import { describeShortage } from "./shortage.ts";
import type { Case, Analysis } from "./analysis.ts";
import { Trials } from "./trials.ts";

/** Those that touch the fewest other people come first. */
const REMEDIES = [askForLess, useOtherQueue, waitForOthers, raisePriority, raiseLimit, raiseQuota, changePolicy];

/** The scheduler's own words for these are terse, and `describeShortage` has plainer ones. */
const SHORTAGE_REASONS = new Set([
  "WaitingForQuota",
  "ExceedsMaxQuota",
  "NoMatchingFlavor",
  "WaitingForPreemptedWorkloads",
]);

export interface Story {
  /** In place of the row's. */
  message?: string;
  lines: string[];
  remedies: string[];
}

export function explainWorkload(one: Case, analysis: Analysis, naming: Naming): Story {
  const { seen, decided } = one;
  const ownerNote = foreignOwnerNote(decided);
  const trouble = [...(ownerNote ? [sentence(ownerNote.message)] : []), ...troubleWith(analysis.view, seen.subject)];
  if ((decided.is("Finished") && !decided.heldAdmission) || decided.lock === "unreadable") {
    const ending = decided.condition("Finished")?.message;
    return { lines: ending ? [sentence(ending), ...trouble] : trouble, remedies: [] };
  }
  const story =
    seen.heldAdmission || decided.heldAdmission
      ? ofHolder(one, analysis)
      : ofWaiting(one, { analysis, desired: decided, naming, trials: new Trials(analysis, decided) });
  return { ...story, lines: [...story.lines, ...describeEviction(one, analysis, naming), ...trouble] };
}

function ofHolder({ seen, decided }: Case, { view }: Analysis): Story {
  const remedies = decided.note?.reason === WAITING_FOR_PODS ? ["To free the quota sooner, delete those Pods."] : [];
  const desired = seen.heldAdmission ? seen : decided;
  const amounts = [...chargeOf(desired)].map(
    ([key, amount]) => `${formatAmount(resourceOf(key), amount)} ${resourceOf(key)} in flavor ${flavorOf(key)}`,
  );
  const verb = desired === seen ? "holds" : "fits with";
  const lines = [
    `It ${verb} ${listOf(amounts) || "no resources"} in ClusterQueue ${desired.heldAdmission?.clusterQueue}.`,
  ];
  if (!desired.is("Admitted")) lines.push(...describeChecks(desired, view.now));
  const refusal = seen.condition("QuotaReserved");
  if (desired !== seen && view.mode !== "active" && refusal && SHORTAGE_REASONS.has(refusal.reason)) {
    lines.push(sentence(`Its status still says: ${refusal.message}`));
  }
  return { lines, remedies };
}

function ofWaiting({ place }: Case, context: ExplainContext): Story {
  const { analysis, desired, naming, trials } = context;
  if (!place) {
    const remedies = [clearObstacles(context), useOtherQueue(context)].filter((remedy) => remedy !== undefined);
    return { lines: describeObstacle(context), remedies };
  }

  const { line, position } = place;
  const { queue } = line;
  const ahead = line.entries.slice(0, position - 1).filter((entry) => !entry.desired.heldAdmission);
  const need = needOf(demandOf(desired.workload, analysis.model).podSets, queue, analysis.model);
  const inLine: LineInquiry = { ...context, queue, need, ahead };
  naming.mention({ kind: "ClusterQueue", name: queue.name });
  const message = `It is number ${position} of ${line.entries.length} in the line of ClusterQueue ${queue.name}.`;
  const lines = describeWait(inLine, ahead.find((entry) => entry === line.front)?.desired);

  const outlook = outlookOf(inLine);
  if (outlook) return { message, lines: [...lines, outlook], remedies: [] };
  const remedies = REMEDIES.flatMap((find) => find(inLine) ?? []);
  if (trials.isCutShort) lines.push("There may be other remedies: the search ends early in a cohort of this size.");
  else if (remedies.length === 0) lines.push("None of the single changes that Tender tried would admit it.");
  return { message, lines, remedies };
}

/** Where the evictions under way, or those that the decision begins, make room for it. */
function outlookOf({ analysis, queue, naming, trials }: LineInquiry): string | undefined {
  const leaving = queuesBelow(queue.root, () => true)
    .flatMap(({ holders }) => holders.map(({ desired }) => desired))
    .filter((desired) => desired.is("Evicted"));
  const isInFlux = leaving.length > 0 || analysis.all.some(({ decided }) => decided.spends);
  if (!isInFlux || !trials.run({})?.isAdmitted) return undefined;
  const whom = naming.many(leaving, (desired) => ` (${desired.condition("Evicted")?.reason})`);
  return `It needs no change: its turn comes ${whom ? `with the eviction of ${whom}` : "in a later decision"}.`;
}

function describeWait(context: LineInquiry, blocker: DesiredWorkload | undefined): string[] {
  const { analysis, desired, queue, naming } = context;
  const lines = describeShortage(context);
  const { reason = "", message = "" } = desired.note ?? {};
  if (blocker) {
    const rule =
      queue.spec.queueingStrategy === "StrictFIFO" ? "The queue is StrictFIFO, so nothing" : "For now nothing";
    lines.unshift(`${rule} passes ${naming.one(blocker)}, which cannot be admitted yet.`);
  } else if (lines.length === 0 || !SHORTAGE_REASONS.has(reason)) {
    lines.unshift(sentence(message || "Its turn has not come"));
  }
  const victims = analysis.all.filter(({ decided }) => decided.heldAdmission && isPreemptedFor(decided, desired));
  const workloads = victims.map(({ decided }) => decided);
  if (victims.some(({ seen }) => !seen.is("Evicted")))
    lines.push(intent(analysis.view, `preempt ${naming.many(workloads)} for it`));
  else if (victims.length > 0)
    lines.push(`It has preempted ${naming.many(workloads)}, and waits for the pods to stop.`);
  return lines;
}

/** What the scheduler's message leaves unsaid, for a Workload that has no place in a line. */
function describeObstacle({ analysis, desired, naming }: ExplainContext): string[] {
  const { model, trees } = analysis;
  const { metadata, spec } = desired.workload;
  if (model.localQueues.isMissing(desired.localQueueKey)) {
    const names = [...model.localQueues.facts.values()].flatMap((local) =>
      local.metadata.namespace === metadata.namespace ? local.metadata.name : [],
    );
    const cause = spec.queueName
      ? `Namespace ${metadata.namespace} has no LocalQueue of that name.`
      : `It names no queue. A Job does so with the label ${QUEUE_LABEL}.`;
    return [cause + didYouMean(spec.queueName, names)];
  }
  const name = analysis.queueNameOf(desired) ?? "";
  const queue = trees.queues.get(name);
  if (!queue) return [`LocalQueue ${spec.queueName} points to it.${didYouMean(name, [...trees.queues.keys()])}`];
  naming.mention({ kind: "ClusterQueue", name });
  const retries = desired.status.admissionChecks?.some(({ state }) => state === "Retry")
    ? describeChecks(desired, model.now)
    : [];
  return queue.activity.status ? retries : [sentence(`ClusterQueue ${name} says: ${queue.activity.message}`)];
}

function describeChecks(desired: DesiredWorkload, now: number): string[] {
  return outstandingChecks(desired).map(({ name, state, message, lastTransitionTime }) =>
    sentence(
      `AdmissionCheck ${name} has been ${state} for ${formatAge(now - timeOf(lastTransitionTime))}${message && `: ${message}`}`,
    ),
  );
}

/** A preemption's own message has the uid of a Workload that the caller may not see. */
function describeEviction({ seen, decided }: Case, { all, view }: Analysis, naming: Naming): string[] {
  const desired = seen.is("Evicted") ? seen : decided;
  const { reason = "", message = "" } = desired.condition("Evicted") ?? {};
  if (!desired.is("Evicted") || (desired === seen && decided.heldAdmission && !seen.heldAdmission)) return [];
  const opening =
    desired === seen ? `It was evicted ${formatAge(view.now - desired.since("Evicted"))} ago` : "The eviction is";
  if (reason !== "Preempted") return [sentence(`${opening} for ${reason}${message && `: ${message}`}`)];
  const preemptor = all.find((other) => isPreemptedFor(desired, other.seen));
  const cause = /due to ([^;]+)/.exec(message)?.[1];
  const whom = preemptor && naming.shows(preemptor.seen) ? naming.one(preemptor.seen) : "another Workload";
  return [`${opening} to make room for ${whom}${cause ? `, due to ${cause}` : ""}.`];
}
