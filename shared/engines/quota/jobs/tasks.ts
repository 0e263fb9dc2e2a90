import type { Task, View } from "#contract/engine.ts";
import { describeObject, objectKey } from "#kube/object.ts";
import { forgetOthers } from "#toolkit/tasks.ts";
import type { Model } from "../model.ts";
import { MANAGER } from "../names.ts";
import { withoutFinalizer } from "../queues/finalizers.ts";
import type { DesiredWorkload, Wait } from "../workloads/desired.ts";
import { finish, OWNER_NOT_FOUND } from "../workloads/transitions.ts";
import { statusWrite } from "../workloads/write.ts";
import { Client } from "./client.ts";
import { finishedEvent, jobEvent } from "./events.ts";
import { newWorkload, ownedBy, podSetsOf, workloadNameOf } from "./manifest.ts";
import { executionLimitOf, isStopping } from "./marks.ts";
import { storedUsage } from "./open-starts.ts";
import { jobUidOf } from "./owners.ts";
import type { Pairing } from "./pairing.ts";
import { chargeForPods, type PodCharge, PodWait, runningPods } from "./pods.ts";
import type { Priority } from "./priority.ts";
import { type LiveStep, nextStep } from "./steps.ts";
import { stopWrite } from "./stop.ts";
import { suspendTask } from "./suspend-task.ts";

const OUT_OF_SYNC = { reason: "OutOfSync", message: "The prebuilt workload is out of sync with its user job" };
const STOP_WRITES = 3;

interface Context {
  client: Client;
  pairing: Pairing;
  model: Model;
  why: string;
}

/** The names of the Pods that keep a step from being completed, if any do. */
type RunningPods = string[] | void;

/** Events of different kinds arrive in any order, so the step is taken only if the cluster itself calls for it too. */
export function taskFor(known: Pairing, { kind, why }: LiveStep, view: View, model: Model): Task {
  if (kind === "stop" && known.job?.isSuspended === false) return suspendTask(known, why, model);
  const key = `${describeObject(known.adapter.watch.resource, known.owner)}/${known.owner.uid}`;
  const wait = new PodWait(view, key);
  return {
    key,
    reason: kind === "stop" ? `Stop it: ${why}` : why,
    basis: kind === "stop" ? known.job?.metadata.resourceVersion : undefined,
    async run(io) {
      const client = new Client(io, model);
      const pairing = await client.reread(known);
      const step = nextStep(pairing, model);
      if (!("why" in step) || step.kind !== kind) return {};
      const pods = await take(step, { client, pairing, model, why: step.why });
      if (!pods?.length) return {};
      return wait.again(pods, io.now(), "outcome" in step ? chargeForPods(step.desired, known.owner.uid) : undefined);
    },
  };
}

/** Ends a Workload that has lost its owner, once none of the Pods of the job in its label runs. */
export function orphanTask(known: DesiredWorkload, view: View, model: Model): Task {
  const wait = new PodWait(view, known.subject);
  const why = "End a Workload that has lost its owner";
  return {
    key: known.subject,
    reason: why,
    async run(io) {
      const client = new Client(io, model);
      const desired = await client.desired(known.workload.metadata);
      const uid =
        desired?.heldAdmission && !desired.workload.metadata.ownerReferences?.length && jobUidOf(desired.workload);
      if (!uid) return {};
      const pods = await client.runningPods({ namespace: desired.workload.metadata.namespace, uid });
      if (pods.length > 0) return wait.again(pods, io.now(), chargeForPods(desired, uid));
      await end({ client, model, why }, desired, OWNER_NOT_FOUND);
      return {};
    },
  };
}

/** Keeps the charge of Pods whose Workload was removed by force, until none of them runs. */
export function leftPodsTask({ taskKey, usage, ...charge }: PodCharge, view: View): Task {
  const wait = new PodWait(view, taskKey);
  return {
    key: taskKey,
    reason: "Look for the Pods of a Workload that was removed",
    async run(io) {
      const pods = await runningPods(io, charge.job);
      return pods.length > 0 ? wait.again(pods, io.now(), { ...charge, usage: storedUsage(usage) }) : {};
    },
  };
}

/** Clears what a task left: the Pods that it waited for, or a withheld write that was only observed. */
export function forgetOtherSteps(keys: readonly string[], view: View): Task[] {
  return forgetOthers(view, keys, "Forget a step that is no longer needed");
}

function take(step: LiveStep, context: Context): Promise<RunningPods> {
  switch (step.kind) {
    case "stop":
      return stop(context, step.desired);
    case "create":
      return create(context, step.priority);
    case "adopt":
      return adopt(context, step.desired);
    case "rewrite":
      return rewrite(context, step.desired);
    case "delete":
      return remove(context, step.desired);
    case "giveUp":
      return end(context, step.desired, OUT_OF_SYNC);
    case "fail":
    case "orphan":
      return endAfterPods(context, step.desired, step.outcome);
  }
}

async function stop({ client, pairing, why }: Context, desired: DesiredWorkload | undefined): Promise<RunningPods> {
  const originals = desired ? client.wholeWorkload(desired).spec.podSets : [];
  let job = client.wholeJob(pairing);
  for (let count = 0; count < STOP_WRITES; count++) {
    const isLast = job.isSuspended && isStopping(job) && !job.hasStarted;
    // A job's controller reports pods only after it has made them, so a status that shows none may be behind.
    const pods = isLast && !job.hasActivePods && desired?.heldAdmission ? await client.runningPods(pairing.owner) : [];
    if (pods.length > 0) return pods;
    await client.write(stopWrite(pairing, job, originals, why));
    if (isLast) return;
    job = client.wholeJob(pairing);
  }
}

async function endAfterPods(context: Context, desired: DesiredWorkload, outcome: Wait): Promise<RunningPods> {
  const { client, pairing } = context;
  const pods = desired.heldAdmission ? await client.runningPods(pairing.owner) : [];
  if (pods.length > 0) return pods;
  if (pairing.job?.outcome) desired.events.push(finishedEvent(pairing, desired));
  await end(context, desired, outcome);
}

async function create(context: Context, priority: Priority): Promise<void> {
  const { client, pairing, model } = context;
  const { adapter, owner } = pairing;
  const target = { namespace: owner.namespace, name: workloadNameOf(pairing) };
  // Its last Workload keeps the name if somebody took that one's owner away.
  const old = client.knownWorkload(target);
  if (old && jobUidOf(old.workload) === owner.uid) return old.heldAdmission ? undefined : remove(context, old);
  return client.write({
    verb: "create",
    resource: model.api.watches.workloads.resource,
    target,
    manager: MANAGER,
    body: newWorkload(pairing, client.wholeJob(pairing), priority),
    reason: `Create it for ${describeObject(adapter.watch.resource, owner)}`,
    events: [jobEvent(pairing, "CreatedWorkload", `Created Workload: ${objectKey(target)}`)],
  });
}

function adopt(context: Context, desired: DesiredWorkload): Promise<void> {
  const { client, pairing } = context;
  const { ownerReferences } = client.wholeWorkload(desired).metadata;
  const metadata = ownedBy(pairing, ownerReferences, desired.workload.metadata.finalizers);
  return client.write({ ...onWorkload(context, desired), verb: "merge", body: { metadata } });
}

function rewrite(context: Context, desired: DesiredWorkload): Promise<void> {
  const { client, pairing } = context;
  const job = client.wholeJob(pairing);
  const spec = { podSets: podSetsOf(pairing.adapter, job), maximumExecutionTimeSeconds: executionLimitOf(job) ?? null };
  const events = [jobEvent(pairing, "UpdatedWorkload", `Updated Workload: ${desired.key}`)];
  return client.write({ ...onWorkload(context, desired), verb: "merge", body: { spec }, events });
}

function remove(context: Context, desired: DesiredWorkload): Promise<void> {
  const events = [jobEvent(context.pairing, "DeletedWorkload", `Deleted Workload: ${desired.key}`)];
  return context.client.write({ ...onWorkload(context, desired), verb: "delete", events });
}

/** A finished Workload loses its finalizer in the next pass. One that is being deleted need not be finished first. */
function end(context: Omit<Context, "pairing">, desired: DesiredWorkload, outcome: Wait): Promise<void> {
  const { metadata } = desired.workload;
  if (metadata.deletionTimestamp || desired.is("Finished")) {
    return context.client.write({ ...onWorkload(context, desired), verb: "merge", body: withoutFinalizer(metadata) });
  }
  finish(desired, outcome);
  return context.client.write({ ...statusWrite(desired), spends: undefined });
}

function onWorkload({ model, why }: Pick<Context, "model" | "why">, { workload }: DesiredWorkload) {
  const { resource } = model.api.watches.workloads;
  return { resource, target: workload.metadata, manager: MANAGER, reason: why };
}
