import { formatTime } from "#util/time.ts";
import { counted } from "#util/words.ts";
import { formatAmount, formatAmounts, resourceOf } from "../amounts.ts";
import type { PodSet, Workload } from "../facts/workload.ts";
import { controllerOf } from "../jobs/job-info.ts";
import { WORKLOAD_PRIORITY } from "../names.ts";
import { fillBack, type Victim } from "../preemption/candidates.ts";
import { demandOf } from "../workloads/demand.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import {
  firstVerified,
  holdersOf,
  type ExplainContext,
  type LineInquiry,
  lackingKeys,
  leastVerified,
  type Proposal,
  verify,
} from "./explain-context.ts";
import { allOf } from "./naming.ts";
import type { Misfit } from "./need.ts";

// What the owner of a Workload can do with no change to any queue.

const MAX_OTHER_QUEUES = 3;
/** Up to this many Workloads to wait for, each is tested for whether it is needed. */
const MAX_WEIGHED = 8;

export function askForLess(context: LineInquiry): string | undefined {
  const [misfit] = context.need.misfits;
  return misfit && firstVerified(context, [fewerPods(context, misfit), smallerPods(context, misfit)]);
}

function fewerPods({ desired }: LineInquiry, { podSet, options }: Misfit): Proposal | undefined {
  const surplus = (options[0]?.lacks ?? []).map(({ key, wanted, free }) => {
    const each = podSet.perPod.get(resourceOf(key)) || 1n;
    return Number((wanted - free + each - 1n) / each);
  });
  const count = podSet.count - Math.max(0, ...surplus);
  if (count < 1 || count === podSet.count) return undefined;
  const changed = withPodSet(desired.workload, podSet.name, (old) => ({ ...old, count, minCount: undefined }));
  const words = () => `Ask for ${counted(count, "pod")} instead of ${podSet.count}${inPodSet(desired, podSet.name)}`;
  return { edits: [[desired.workload, changed]], words };
}

function smallerPods({ desired, analysis: { model } }: LineInquiry, { podSet, options }: Misfit): Proposal | undefined {
  const count = BigInt(Math.max(1, podSet.count));
  const lowered = new Map(
    (options[0]?.lacks ?? []).map(({ key, wanted, free }) => {
      const resource = resourceOf(key);
      return [resource, (podSet.perPod.get(resource) ?? 0n) - (wanted - free + count - 1n) / count];
    }),
  );
  if (lowered.size === 0 || [...lowered.values()].some((amount) => amount <= 0n)) return undefined;
  const containers = [{ resources: { requests: formatAmounts(new Map([...podSet.perPod, ...lowered])) } }];
  const changed = withPodSet(desired.workload, podSet.name, (old) => {
    const { containersDigest = "" } = old.template?.spec ?? {};
    return { ...old, template: { ...old.template, spec: { ...podSet.placement, containersDigest, containers } } };
  });
  // A transformation of resources would apply twice, and the advice would be in other units than the user's.
  const perPod = demandOf(changed, model).podSets.find(({ name }) => name === podSet.name)?.perPod;
  const isTransformed = model.settings.resources.transformations.some(({ outputs }) =>
    Object.keys(outputs).some((output) => lowered.has(output)),
  );
  if (isTransformed || ![...lowered].every(([resource, amount]) => perPod?.get(resource) === amount)) return undefined;

  // A job's requests cannot be edited, and a new one joins at the back.
  const isJob = controllerOf(desired) !== undefined;
  const metadata = isJob ? { ...changed.metadata, creationTimestamp: formatTime(model.now) } : changed.metadata;
  const amounts = [...lowered].map(
    ([resource, amount]) =>
      `${formatAmount(resource, amount)} ${resource} instead of ${formatAmount(resource, podSet.perPod.get(resource) ?? 0n)}`,
  );
  const words = () =>
    `${isJob ? "Submit it again with" : "Ask for"} ${allOf(amounts)} for each pod${inPodSet(desired, podSet.name)}`;
  return { edits: [[desired.workload, { ...changed, metadata }]], words };
}

export function waitForOthers(context: LineInquiry): string | undefined {
  const { queue, need, ahead, naming, trials } = context;
  const lacking = lackingKeys(need);
  const holders = holdersOf(queue, lacking.length > 0 ? lacking : [...need.usage.keys()]);
  const enough = fewestHolders(
    context,
    holders.map((holder) => ({ holder, reason: "InClusterQueue" })),
  );
  if (!enough) return undefined;
  const without = (workloads: readonly DesiredWorkload[]): Proposal => ({
    edits: workloads.map(({ workload }) => [workload]),
    words: () =>
      `${workloads.some((one) => naming.shows(one)) ? "Stop, or wait for the end of," : "Wait for the end of"} ${naming.many(workloads)}`,
  });
  const direct = enough.length > 0 ? verify(context, without(enough)) : undefined;
  if (direct) return direct;

  // Those ahead of it, or in other lines, take what is freed.
  const before = [...enough, ...ahead.map(({ desired }) => desired)];
  let gone = [...new Set([...before, ...holders.map(({ desired }) => desired)])];
  if (gone.length > MAX_WEIGHED) {
    return leastVerified(context, [before.length, gone.length], (count) =>
      count > enough.length ? without(gone.slice(0, count)) : undefined,
    );
  }
  if (gone.length === enough.length || !trials.run(without(gone))?.isAdmitted) return undefined;
  for (const desired of gone.toReversed()) {
    const fewer = gone.filter((other) => other !== desired);
    if (fewer.length > 0 && trials.mayRefine && trials.run(without(fewer))?.isAdmitted) gone = fewer;
  }
  return verify(context, without(gone));
}

/** Whose quota is enough, with none to spare. Undefined where that of all is not. */
function fewestHolders({ queue, need }: LineInquiry, candidates: readonly Victim[]): DesiredWorkload[] | undefined {
  const fits = () => queue.fits(need.usage);
  const taken: Victim[] = [];
  for (const candidate of candidates) {
    if (fits()) break;
    candidate.holder.queue.refund(candidate.holder.usage);
    taken.push(candidate);
  }
  const isEnough = fits();
  const needed = fillBack(taken, fits);
  return isEnough ? needed.map(({ holder }) => holder.desired) : undefined;
}

export function raisePriority(context: LineInquiry): string | undefined {
  const { analysis, desired, queue, need, ahead } = context;
  const { workload } = desired;
  const rivals = [...ahead, ...holdersOf(queue, [...need.usage.keys()])].map((other) => other.desired.priority);
  const steps = [...new Set(rivals)]
    .filter((priority) => priority >= desired.priority && priority < 2 ** 31 - 1)
    .sort((a, b) => a - b);
  const classes = analysis.model.workloadPriorityClasses.allReadable().sort((a, b) => a.value - b.value);
  return leastVerified(context, [steps.length - 1], (index) => {
    const least = (steps[index] ?? 0) + 1;
    const known = classes.find(({ value }) => value >= least);
    const priority = known?.value ?? least;
    const priorityClassRef = known && { ...WORKLOAD_PRIORITY, name: known.metadata.name };
    const means = known ? `with WorkloadPriorityClass ${known.metadata.name}` : "with a new WorkloadPriorityClass";
    const changed: Workload = { ...workload, spec: { ...workload.spec, priority, priorityClassRef } };
    return {
      edits: [[workload, changed]],
      words: () => `Raise its priority from ${desired.priority} to ${priority}, ${means}`,
    };
  });
}

export function useOtherQueue(context: ExplainContext): string | undefined {
  const { analysis, desired } = context;
  const { workload } = desired;
  const own = analysis.model.localQueues.readable(desired.localQueueKey);
  const others = analysis.model.localQueues
    .allReadable()
    .filter(({ metadata }) => metadata.namespace === workload.metadata.namespace)
    .filter(({ spec }) => spec.stopPolicy === "None" && analysis.trees.queues.get(spec.clusterQueue)?.admits)
    .filter(({ spec }) => own?.spec.stopPolicy !== "None" || spec.clusterQueue !== own.spec.clusterQueue);

  const proposals = others.slice(0, MAX_OTHER_QUEUES).map(({ metadata: { name }, spec }): Proposal => {
    const changed: Workload = { ...workload, spec: { ...workload.spec, queueName: name } };
    return { edits: [[workload, changed]], queue: spec.clusterQueue, words: () => `Send it to LocalQueue ${name}` };
  });
  return firstVerified(context, proposals);
}

function withPodSet(workload: Workload, name: string, change: (old: PodSet) => PodSet): Workload {
  const podSets = workload.spec.podSets.map((podSet) => (podSet.name === name ? change(podSet) : podSet));
  return { ...workload, spec: { ...workload.spec, podSets } };
}

export function inPodSet({ workload }: DesiredWorkload, name: string): string {
  return workload.spec.podSets.length > 1 ? ` in pod set ${name}` : "";
}
