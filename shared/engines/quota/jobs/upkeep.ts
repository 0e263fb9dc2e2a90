import { sameContent } from "#kube/content.ts";
import type { JsonObject } from "#util/json.ts";
import type { Job } from "../facts/job.ts";
import type { Model } from "../model.ts";
import {
  GATED_BY_ANNOTATION,
  PODS_READY_MANAGER,
  PRIORITY_CLASS_LABEL,
  QUEUE_LABEL,
  RECLAIMABLE_PODS_MANAGER,
  WORKLOAD_PRIORITY,
} from "../names.ts";
import { gatesOf } from "../webhooks/gates.ts";
import type { DesiredWorkload, Edit } from "../workloads/desired.ts";
import { prebuiltNameOf } from "./marks.ts";
import { priorityOf } from "./priority.ts";

const PODS_READY_MESSAGES = {
  Started: "All pods reached readiness and the workload is running",
  Recovered: "All pods reached readiness and the workload is running",
  WaitForRecovery: "At least one pod has failed, waiting for recovery",
  WaitForStart: "Not all pods are ready or succeeded",
};

/** Keeps a Workload in step with its job's labels and pods, one write at a time. None of it holds up a stop. */
export function keepUp(desired: DesiredWorkload, job: Job, model: Model): void {
  // First, since it also sets the condition that the Workload's deadlines go by.
  const readiness = model.settings.waitForPodsReady.enable ? reportPodsReady(desired, job) : undefined;
  desired.edit =
    followQueue(desired, job) ??
    followPriority(desired, job, model) ??
    followGate(desired, job) ??
    reportReclaimable(desired, job) ??
    readiness;
}

function followQueue(desired: DesiredWorkload, { metadata }: Job): Edit | undefined {
  const queueName = metadata.labels?.[QUEUE_LABEL] ?? "";
  if (queueName === desired.workload.spec.queueName || desired.is("QuotaReserved")) return undefined;
  return merge({ spec: { queueName: queueName || null } }, "Move it to the queue that its job names");
}

function followPriority(desired: DesiredWorkload, job: Job, model: Model): Edit | undefined {
  const name = job.metadata.labels?.[PRIORITY_CLASS_LABEL];
  const current = desired.workload.spec.priorityClassRef;
  const isSameKind = current?.kind === WORKLOAD_PRIORITY.kind;
  // The CRD freezes the kind of class while quota is reserved.
  if (!name || (isSameKind ? current.name === name : desired.is("QuotaReserved"))) return undefined;
  const priority = priorityOf(job, model);
  return "reason" in priority ? undefined : merge({ spec: priority }, `Give it its job's priority class, ${name}`);
}

/** The webhook would refuse to add a gate. */
function followGate(desired: DesiredWorkload, job: Job): Edit | undefined {
  const [gates, wanted] = [gatesOf(desired.workload.metadata), new Set(gatesOf(job.metadata))];
  const left = gates.filter((gate) => wanted.has(gate));
  if (left.length === gates.length || prebuiltNameOf(job)) return undefined;
  return merge(
    { metadata: { annotations: { [GATED_BY_ANNOTATION]: left.join() || null } } },
    "Remove the admission gates that its job has lost",
  );
}

/** Quota that was given back may be in other hands, so a count never falls while the reservation lasts. */
function reportReclaimable(desired: DesiredWorkload, job: Job): Edit | undefined {
  const { reclaimablePods: reported = [] } = desired.status;
  const reclaimablePods = desired.workload.spec.podSets.flatMap(({ name, count: most }, index) => {
    const least = desired.is("QuotaReserved") ? (reported.find((pods) => pods.name === name)?.count ?? 0) : 0;
    const { count: size = most, reclaimable = 0 } = job.podSets?.[index] ?? {};
    // A job that was admitted in part is smaller than its Workload, whose own size the count is taken from.
    const count = Math.max(least, reclaimable > 0 ? most - (size - reclaimable) : 0);
    return count > 0 ? { name, count } : [];
  });
  if (sameContent(reported, reclaimablePods)) return undefined;
  // An apply could not remove an entry that another manager wrote.
  const verb = reclaimablePods.length < reported.length ? "merge" : "apply";
  const body = { status: { reclaimablePods } };
  return {
    verb,
    subresource: "status",
    manager: RECLAIMABLE_PODS_MANAGER,
    body,
    reason: "Report its reclaimable pods",
  };
}

function reportPodsReady(desired: DesiredWorkload, job: Job): Edit | undefined {
  const reason = readinessOf(desired, job);
  const isReady = reason === "Started" || reason === "Recovered";
  const old = desired.condition("PodsReady");
  if (isReady ? old?.status === "True" : old?.status === "False" && old.reason === reason) return undefined;
  desired.set("PodsReady", isReady, reason, PODS_READY_MESSAGES[reason]);
  desired.explainedElsewhere();
  const body = { status: { conditions: desired.status.conditions.filter(({ type }) => type === "PodsReady") } };
  return {
    verb: "apply",
    subresource: "status",
    manager: PODS_READY_MANAGER,
    body,
    reason: `Report its pods: ${reason}`,
  };
}

function readinessOf(desired: DesiredWorkload, { hasReadyPods }: Job): keyof typeof PODS_READY_MESSAGES {
  if (!desired.is("Admitted")) return "WaitForStart";
  const isRecovering = desired.condition("PodsReady")?.reason === "WaitForRecovery";
  if (hasReadyPods) return isRecovering ? "Recovered" : "Started";
  return isRecovering || desired.is("PodsReady") ? "WaitForRecovery" : "WaitForStart";
}

function merge(body: JsonObject, reason: string): Edit {
  return { verb: "merge", body, reason };
}
