import { matchesSelector } from "#kube/selectors.ts";
import { sentence } from "#util/words.ts";
import { type ClusterQueue, type LocalQueue, ResourceFlavor } from "../facts/queues.ts";
import type { Workload } from "../facts/workload.ts";
import { GATED_BY_ANNOTATION } from "../names.ts";
import { flavorsOf } from "../queues/activity.ts";
import { timeOf } from "../workloads/desired.ts";
import { type ExplainContext, remedyOf } from "./explain-context.ts";
import { allOf } from "./naming.ts";
import type { Change } from "./trials.ts";

/** The steps that remove some obstacles, and the change that they add up to. */
interface Clearing extends Change {
  steps: string[];
}

const QUOTA_REASONS = new Set(["WaitingForQuota", "ExceedsMaxQuota"]);

/** For a Workload that has no place in a line: all that keeps it out and can be undone, and what would follow. */
export function clearObstacles(context: ExplainContext): string | undefined {
  const clearings = [inWorkload(context), inLocalQueue(context), inClusterQueue(context)];
  const steps = clearings.flatMap((one) => one.steps);
  if (steps.length === 0) return undefined;
  const proposal = {
    edits: clearings.flatMap(({ edits = [] }) => edits),
    added: clearings.flatMap(({ added = [] }) => added),
    now: clearings.find(({ now }) => now)?.now,
    words: () => sentence(allOf(steps)).slice(0, -1),
  };
  const ending = context.trials.run(proposal);
  if (!ending || ending.isAdmitted) return ending && remedyOf(proposal, ending);
  const { reason = "", message = "" } = ending.desired.note ?? {};
  return `${proposal.words()}. It would then still wait${QUOTA_REASONS.has(reason) ? " for quota." : `: ${sentence(message)}`}`;
}

function inWorkload({ desired }: ExplainContext): Clearing {
  const { workload, gate, status } = desired;
  const requeueAt = status.requeueState?.requeueAt;
  const annotations = { ...workload.metadata.annotations, [GATED_BY_ANNOTATION]: undefined };
  const changed: Workload = {
    ...workload,
    metadata: { ...workload.metadata, annotations },
    spec: { ...workload.spec, active: true },
  };
  const steps = [
    ...(workload.spec.active ? [] : [`set spec.active to true in ${desired.subject}`]),
    ...(gate ? [`remove the annotation ${GATED_BY_ANNOTATION}`] : []),
    ...(requeueAt ? [`wait until ${requeueAt}`] : []),
  ];
  return { steps, edits: [[workload, changed]], now: requeueAt ? timeOf(requeueAt) : undefined };
}

function inLocalQueue({ analysis, desired }: ExplainContext): Clearing {
  const local = analysis.model.localQueues.readable(desired.localQueueKey);
  if (!local || local.spec.stopPolicy === "None") return { steps: [] };
  const changed: LocalQueue = { ...local, spec: { ...local.spec, stopPolicy: "None" } };
  return { steps: [`set stopPolicy to None in LocalQueue ${local.metadata.name}`], edits: [[local, changed]] };
}

function inClusterQueue({ analysis, desired }: ExplainContext): Clearing {
  const { model } = analysis;
  const queue = model.clusterQueues.readable(analysis.queueNameOf(desired) ?? "");
  if (!queue) return { steps: [] };
  const { name } = queue.metadata;
  const namespace = model.namespaces.readable(desired.workload.metadata.namespace ?? "")?.metadata;
  const isShutOut = namespace && !matchesSelector(queue.spec.namespaceSelector, namespace.labels);
  const missing = flavorsOf(queue).filter((flavor) => model.flavors.isMissing(flavor));
  const namespaceSelector = isShutOut ? {} : queue.spec.namespaceSelector;
  const changed: ClusterQueue = { ...queue, spec: { ...queue.spec, stopPolicy: "None", namespaceSelector } };
  const flavor = (named: string) => ResourceFlavor.parse({ metadata: { name: named, uid: "", resourceVersion: "0" } });
  return {
    steps: [
      ...(queue.spec.stopPolicy === "None" ? [] : [`set stopPolicy to None in ClusterQueue ${name}`]),
      ...missing.map((named) => `create ResourceFlavor ${named}`),
      ...(isShutOut ? [`make the namespaceSelector of ClusterQueue ${name} match namespace ${namespace.name}`] : []),
    ],
    edits: [[queue, changed]],
    added: missing.filter(Boolean).map((named) => [model.api.watches.flavors, flavor(named)]),
  };
}
