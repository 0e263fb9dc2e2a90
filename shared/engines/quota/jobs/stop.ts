import type { Update } from "#contract/engine.ts";
import { mergePatch } from "#kube/content.ts";
import type { JsonObject } from "#util/json.ts";
import { filterKeys } from "#kube/selectors.ts";
import {
  CLUSTER_QUEUE_LABEL,
  JOB_UID_LABEL,
  LOCAL_QUEUE_LABEL,
  MANAGER,
  POD_SET_LABEL,
  STOPPING_ANNOTATION,
  WORKLOAD_ANNOTATION,
} from "../names.ts";
import type { Adapter, PodSetPatch, Template, WholeJob, WholePodSet } from "./adapter.ts";
import { jobEvent } from "./events.ts";
import { isStopping } from "./marks.ts";
import type { Pairing } from "./pairing.ts";
import { withSuspend } from "./suspension.ts";

const MARKS = [POD_SET_LABEL, LOCAL_QUEUE_LABEL, CLUSTER_QUEUE_LABEL, JOB_UID_LABEL, WORKLOAD_ANNOTATION];

/** A pod set as it was before its start. */
type Original = Pick<WholePodSet, "count" | "template">;

/**
 * A stop takes three writes, since a template may change only on a suspended job with no start time. The annotation
 * outlives an interruption, so that the job is not taken for stopped. This is whichever of them is due.
 */
export function stopWrite(
  pairing: Pairing,
  job: WholeJob,
  originals: readonly Original[],
  why: string,
): Update & { spends?: never } {
  const { adapter } = pairing;
  const write = { verb: "merge", resource: adapter.watch.resource, target: job.metadata, manager: MANAGER } as const;
  const stopping = (value: string | null) => ({ metadata: { annotations: { [STOPPING_ANNOTATION]: value } } });
  if (!job.isSuspended || !isStopping(job)) {
    const body = { ...withSuspend(adapter, true), ...stopping("true") };
    return { ...write, body, reason: `Stop it: ${why}`, events: [jobEvent(pairing, "Stopped", why)] };
  }
  if (job.hasStarted) {
    return { ...write, subresource: "status", body: adapter.forgetStart, reason: "Clear its start time" };
  }
  const podSets = job.podSets.map((podSet, index) => restore(adapter, podSet, originals[index] ?? podSet));
  const body = { ...withSuspend(adapter, true, adapter.patchPodSets(podSets, job)), ...stopping(null) };
  return { ...write, body, reason: "Take back what its start added" };
}

function restore(
  { controllerLabels }: Adapter,
  { name, minCount, template }: WholePodSet,
  original: Original,
): PodSetPatch {
  const { labels, annotations } = original.template.metadata;
  const kept = filterKeys(template.metadata.labels, (key) => controllerLabels.includes(key));
  const isUsers = (key: string) => !MARKS.includes(key);
  const metadata = {
    labels: { ...filterKeys(labels, isUsers), ...kept },
    annotations: filterKeys(annotations, isUsers),
  };
  return {
    name,
    count: minCount === undefined ? undefined : original.count,
    template: mergePatch(schedulingPart(template), schedulingPart({ metadata, spec: original.template.spec })),
  };
}

function schedulingPart({ metadata, spec: { nodeSelector, tolerations, schedulingGates } }: Template): JsonObject {
  return { metadata, spec: { nodeSelector, tolerations, schedulingGates } };
}
