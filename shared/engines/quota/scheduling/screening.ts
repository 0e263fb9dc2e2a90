import { matchesSelector } from "#kube/selectors.ts";
import { cannotRead, type Model } from "../model.ts";
import type { Forest, Queue } from "../queues/queue.ts";
import { checksIn, describeChecks } from "../workloads/checks.ts";
import { type Demand, demandOf } from "../workloads/demand.ts";
import type { Draft, Wait } from "../workloads/draft.ts";
import { awaitTurn, keepWaiting } from "../workloads/transitions.ts";
import { unsupportedByWorkload } from "../workloads/unsupported.ts";
import type { Miss } from "./denial.ts";

/** A Workload with a place in its queue. */
export interface Entry {
  draft: Draft;
  demand: Demand;
  /** It cannot be admitted as it stands, yet under StrictFIFO nothing may pass it. */
  isStalled: boolean;
  /** As it came to the line. Long lines ask this often, and the conditions are slow to reach. */
  awaitsVictims: boolean;
  /** Stands for what its line last told it, which need not be said again. */
  told: string | undefined;
  miss: Miss | undefined;
}

/** Finds a Workload without quota its place in a queue, or gives it the first reason why it has none. */
export function screen(draft: Draft, model: Model, forest: Forest): Entry | undefined {
  const { metadata, spec } = draft.workload;
  if (draft.isOnHold) return note(draft, "OnHold", "Its owner has put it on hold");
  if (!spec.active) return deny(draft, { reason: "Deactivated", message: "The workload is deactivated" });

  const queue = findQueue(draft, model, forest);
  if (!queue) return undefined;
  const namespace = model.namespaces.readable(metadata.namespace ?? "");
  if (!namespace) return note(draft, "PendingEvaluation", `Namespace ${metadata.namespace} has not been seen yet`);
  if (!matchesSelector(queue.spec.namespaceSelector, namespace.metadata.labels)) {
    return deny(draft, misconfigured("workload namespace doesn't match ClusterQueue selector"));
  }
  const unknown = unreadableInput(draft, model) ?? unsupportedByWorkload(draft.workload);
  if (unknown) return deny(draft, misconfigured(unknown));
  return screenDemand(draft, demandOf(draft.workload, model));
}

function screenDemand(draft: Draft, demand: Demand): Entry | undefined {
  const delay = delayOf(draft);
  const retries = checksIn(draft, "Retry");
  if (demand.invalid) keepWaiting(draft, misconfigured(demand.invalid));
  else if (draft.gate)
    keepWaiting(draft, { reason: "AdmissionGated", message: `Admission is gated by: ${draft.gate}` });
  else if (delay) awaitTurn(draft, delay);
  else if (retries.length > 0) keepWaiting(draft, { reason: "PendingEvaluation", message: describeChecks(retries) });

  if (draft.gate || delay) return undefined;
  return {
    draft,
    demand,
    isStalled: demand.invalid !== undefined || retries.length > 0,
    awaitsVictims: draft.awaitsVictims,
    told: undefined,
    miss: undefined,
  };
}

function findQueue(draft: Draft, { localQueues, clusterQueues }: Model, { queues }: Forest): Queue | undefined {
  const { queueName } = draft.workload.spec;
  const local = localQueues.readable(draft.localQueueKey);
  if (!local) return deny(draft, absent("LocalQueue", queueName, localQueues.isMissing(draft.localQueueKey)));
  if (local.spec.stopPolicy !== "None") return deny(draft, suspended("LocalQueue", queueName));

  const name = local.spec.clusterQueue;
  const queue = queues.get(name);
  if (!queue) return deny(draft, absent("ClusterQueue", name, clusterQueues.isMissing(name)));
  if (queue.fault) return deny(draft, misconfigured(queue.fault));
  return queue.activity.status ? queue : deny(draft, suspended("ClusterQueue", name));
}

function unreadableInput({ workload }: Draft, { limitRanges, runtimeClasses }: Model): string | undefined {
  if (workload.spec.podSets.length === 0) return "The workload has no pod sets";
  for (const { name, template } of workload.spec.podSets) {
    if (!template) return `${cannotRead("The template of pod set", name)}; check its quantities`;
    const { runtimeClassName = "" } = template.spec;
    if (runtimeClasses.unreadable.has(runtimeClassName)) return cannotRead("RuntimeClass", runtimeClassName);
  }
  const limitRange = limitRanges.get(workload.metadata.namespace ?? "")?.unreadable;
  return limitRange && cannotRead("LimitRange", limitRange);
}

/** Why a queued Workload is passed over for now, if it is. */
function delayOf(draft: Draft): string | undefined {
  const { metadata, status } = draft.workload;
  const requeueAt = draft.status.requeueState?.requeueAt;
  const requeued = draft.condition("Requeued");
  if (metadata.deletionTimestamp) return "It is being deleted";
  if (draft.is("DeactivationTarget")) return "It is being deactivated";
  if (requeueAt) return `It backs off until ${requeueAt}`;
  if (requeued?.status === "False") return `It has not been requeued since its eviction (${requeued.reason})`;
  // An admission cannot be edited, and an apply would mix the new one with the old.
  return status.admission && "The admission of its last reservation is being removed";
}

function deny(draft: Draft, wait: Wait): undefined {
  keepWaiting(draft, wait);
}

/** Says why it waits without writing to it. */
function note(draft: Draft, reason: string, message: string): undefined {
  draft.note = { reason, message };
}

function misconfigured(message: string): Wait {
  return { reason: "Misconfigured", message };
}

function absent(kind: string, name: string, isMissing: boolean): Wait {
  return misconfigured(isMissing ? `${kind} ${name} doesn't exist` : cannotRead(kind, name));
}

function suspended(kind: string, name: string): Wait {
  return { reason: "Suspended", message: `${kind} ${name} is inactive` };
}
