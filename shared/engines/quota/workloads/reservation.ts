import type { ClusterQueue, LocalQueue } from "../facts/queues.ts";
import type { Admission, CheckState } from "../facts/workload.ts";
import { type Catalog, cannotRead, type Model } from "../model.ts";
import type { Forest } from "../queues/queue.ts";
import { backOffForRetries, checksIn, describeChecks, outstandingChecks, syncChecks } from "./checks.ts";
import { enforceExecutionTime, enforcePodsReady } from "./deadlines.ts";
import type { Draft, Wait } from "./draft.ts";
import {
  admitIfChecked,
  type Eviction,
  evict,
  keepWaiting,
  noteOutstandingChecks,
  UNSATISFIED_CHECKS,
} from "./transitions.ts";
import { unsupportedByWorkload } from "./unsupported.ts";

/** Looks after a Workload that holds quota: completes its admission, or takes the first step to end it. */
export function tendReservation(draft: Draft, admission: Admission, model: Model, forest: Forest): void {
  const queue = model.clusterQueues.readable(admission.clusterQueue);
  draft.put("resourceRequests", undefined);
  if (queue) syncChecks(draft, queue);
  draft.because("Bring its status in line with its reservation");

  const retries = checksIn(draft, "Retry");
  if (retries.length > 0) return evictForRetry(draft, retries);
  if (draft.is("Admitted")) tendAdmitted(draft, queue, model);
  else tendReserved(draft, admission.clusterQueue, model, forest);
}

function tendAdmitted(draft: Draft, queue: ClusterQueue | undefined, model: Model): void {
  enforceExecutionTime(draft);
  if (draft.is("Evicted") || draft.is("DeactivationTarget")) return;
  const drain =
    drainOf("LocalQueue", model.localQueues.readable(draft.localQueueKey)) ?? drainOf("ClusterQueue", queue);
  if (drain) evict(draft, drain);
  else enforcePodsReady(draft, model.settings);
}

/** Nothing runs on a mere reservation, so it can be taken back with no eviction. */
function tendReserved(draft: Draft, queueName: string, model: Model, { queues }: Forest): void {
  const { localQueues, clusterQueues } = model;
  const isReady = outstandingChecks(draft).length === 0 && !draft.is("Evicted");
  // A queue that goes away takes back the reservations that wait in it. Another controller's may never have had one.
  const needsQueues = draft.is("Evicted") || (!isReady && draft.condition("Admitted")?.reason === UNSATISFIED_CHECKS);
  const closure =
    closureOf(localQueues, draft.localQueueKey, draft.workload.spec.queueName, needsQueues) ??
    closureOf(clusterQueues, queueName, queueName, needsQueues);
  if (closure) return keepWaiting(draft, closure);
  if (draft.is("Evicted")) return;

  const isQueueMissing = localQueues.isMissing(draft.localQueueKey) || clusterQueues.isMissing(queueName);
  const unreadable = clusterQueues.unreadable.has(queueName) ? cannotRead("ClusterQueue", queueName) : undefined;
  const fault = unsupportedByWorkload(draft.workload) ?? unreadable ?? queues.get(queueName)?.fault;
  if (fault) draft.note = { reason: "Misconfigured", message: fault };
  else if (isQueueMissing && !isReady) noteOutstandingChecks(draft);
  else admitIfChecked(draft);
  draft.because(draft.is("Admitted") ? "Admit it, since no check is outstanding" : "Say that checks are outstanding");
}

function evictForRetry(draft: Draft, retries: readonly CheckState[]): void {
  backOffForRetries(draft);
  evict(draft, { reason: "AdmissionCheck", message: `Evicted due to ${describeChecks(retries)}` });
}

function drainOf(kind: string, queue: ClusterQueue | LocalQueue | undefined): Eviction | undefined {
  if (queue?.spec.stopPolicy !== "HoldAndDrain") return undefined;
  return { reason: `${kind}Stopped`, message: `The ${kind} is stopped` };
}

function closureOf(
  catalog: Catalog<ClusterQueue | LocalQueue>,
  key: string,
  name: string,
  isNeeded: boolean,
): Wait | undefined {
  const queue = catalog.readable(key);
  const subject = `${catalog.resource.kind} ${name}`;
  if ((isNeeded && catalog.isMissing(key)) || queue?.metadata.deletionTimestamp) {
    return { reason: "Misconfigured", message: `${subject} is terminating or missing` };
  }
  const isStopped = queue && queue.spec.stopPolicy !== "None";
  return isStopped ? { reason: "Suspended", message: `${subject} is stopped` } : undefined;
}
