import type { ClusterQueue, LocalQueue } from "../facts/queues.ts";
import type { Model } from "../model.ts";
import { syncChecks } from "./checks.ts";
import { type Draft, timeOf } from "./draft.ts";

/** Readies an active Workload without quota for its next attempt. */
export function tendPending(draft: Draft, model: Model): void {
  const local = model.localQueues.readable(draft.localQueueKey);
  const queue = local && model.clusterQueues.readable(local.spec.clusterQueue);
  if (queue) syncChecks(draft, queue);
  draft.because("List the admission checks that apply");

  const requeued = draft.condition("Requeued");
  const comeback = requeued?.status === "False" && comebackFrom(requeued.reason, draft, local, queue);
  if (!comeback) return;
  const [reason, message] = comeback;
  draft.set("Requeued", true, reason, message);
  draft.because(`Requeue it: ${message}`);
}

export function expireBackoff(draft: Draft): void {
  const { count, requeueAt } = draft.status.requeueState ?? {};
  if (requeueAt === undefined || !draft.isDue(timeOf(requeueAt))) return;
  draft.put("requeueState", count === undefined ? undefined : { count });
  draft.because("End its backoff");
}

function comebackFrom(
  eviction: string,
  draft: Draft,
  local: LocalQueue | undefined,
  queue: ClusterQueue | undefined,
): [reason: string, message: string] | false {
  if (eviction.startsWith("Deactivated")) return ["Reactivated", "The workload was reactivated"];
  switch (eviction) {
    case "LocalQueueStopped":
      return restartOf("LocalQueue", local);
    case "ClusterQueueStopped":
      return restartOf("ClusterQueue", queue);
    case "AdmissionCheck":
    case "PodsReadyTimeout":
      return !draft.status.requeueState?.requeueAt && ["BackoffFinished", "The workload backoff was finished"];
    default:
      return false;
  }
}

function restartOf(kind: string, queue: ClusterQueue | LocalQueue | undefined): [string, string] | false {
  return queue?.spec.stopPolicy === "None" && [`${kind}Restarted`, `The ${kind} was restarted after being stopped`];
}
