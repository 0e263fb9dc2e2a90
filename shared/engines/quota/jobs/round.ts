import type { Note, Task, Update, View } from "#contract/engine.ts";
import { describeObject, objectKey } from "#kube/object.ts";
import type { Job } from "../facts/job.ts";
import type { Model } from "../model.ts";
import { RUNS_UNRESERVED, WAITING_FOR_PODS } from "../names.ts";
import { withoutFinalizer } from "../queues/finalizers.ts";
import { type DesiredWorkload, isLocked, timeOf, type Wait } from "../workloads/desired.ts";
import { finish, release } from "../workloads/transitions.ts";
import { adapterFor, adapters } from "./adapters.ts";
import { finishedEvent } from "./events.ts";
import { jobUidOf } from "./owners.ts";
import { controllerOf, isManaged, type Pairing, pair } from "./pairing.ts";
import { type PodCharge, PodWait, podCharges } from "./pods.ts";
import { planStart } from "./start.ts";
import { type DirectStep, nextStep, type Step } from "./steps.ts";
import { leftPodsTask, orphanTask, taskFor } from "./tasks.ts";
import { type UnreservedUse, unreservedUses } from "./unreserved.ts";
import { keepUp } from "./upkeep.ts";

const KEEPS_WORKLOAD = new Set<Step["kind"]>(["wait", "start", "stop", "release", "rewrite"]);
/** The Pods of a deleted job are normally gone well within this time, and nobody else should be evicted meanwhile. */
const PODS_GO_WITHIN_MS = 30_000;

/** One decision's step for every job. What concerns a Workload goes into its DesiredWorkload. */
export class JobRound {
  readonly tasks: Task[] = [];
  /** Of those tasks, and of the ones that will look for Pods again later. */
  readonly taskKeys: string[] = [];
  readonly notes: Note[] = [];
  /** By uid or subject, the jobs and orphaned Workloads that have a task, a note or a start. */
  readonly busy: string[] = [];
  readonly unreserved: readonly UnreservedUse[];
  /** The charges of Pods that have outlived both their job and their Workload. */
  readonly leftPods: readonly PodCharge[];
  readonly #starts = new Map<DesiredWorkload, Update>();
  readonly #view: View;
  readonly #model: Model;

  constructor(view: View, model: Model, workloads: readonly DesiredWorkload[]) {
    this.#view = view;
    this.#model = model;
    // Before any DesiredWorkload is edited: what this plan frees counts only once it is seen.
    this.unreserved = unreservedUses(view, model, workloads);
    for (const use of this.unreserved) this.#noteUse(use);
    this.leftPods = leftPods(view, workloads);
    for (const charge of this.leftPods) this.#tendLeftPods(charge);
    for (const desired of ofUnreadableJobs(view, workloads)) desired.isUnstoppable = true;
    const pairings = settledPairings(view, model, workloads);
    // Jobs that run go first, so that stopping one never waits behind the Workloads of a flood.
    for (const pairing of pairings) if (pairing.job?.isSuspended === false) this.#tend(pairing);
    for (const pairing of pairings) if (pairing.job?.isSuspended !== false) this.#tend(pairing);
    for (const desired of workloads) if (isOrphan(desired)) this.#tendOrphan(desired);
  }

  /** To be asked once the DesiredWorkloads are final: a Workload that this same decision evicts starts nothing. */
  starts(): Update[] {
    return [...this.#starts].flatMap(([desired, write]) =>
      desired.spends || desired.is("DeactivationTarget") ? [] : write,
    );
  }

  #tend(pairing: Pairing): void {
    const step = nextStep(pairing, this.#model);
    markUnstoppable(pairing, this.#model);
    if ("why" in step)
      this.#run(taskFor(pairing, step, this.#view, this.#model), "desired" in step ? step.desired : undefined);
    else this.#take(step, pairing);
    if (step.kind === "orphan" && step.desired.heldAdmission && !step.desired.note) {
      hold(step.desired, "The job is deleted. The quota stays held until Tender has seen that none of its Pods runs");
    }
    if ("why" in step || step.kind === "start" || "note" in step) this.busy.push(pairing.owner.uid);
    const desired = "desired" in step && KEEPS_WORKLOAD.has(step.kind) ? step.desired : undefined;
    if (pairing.job && desired && !desired.is("Finished")) keepUp(desired, pairing.job, this.#model);
  }

  /** A Workload loses its owner while the job's pods run on, as with `kubectl delete --cascade=orphan`. */
  #tendOrphan(desired: DesiredWorkload): void {
    const { job } = desired;
    markUnstoppable({ job, workloads: [desired] }, this.#model);
    const mayMakePods = job && !job.isSuspended && !job.outcome && !job.metadata.deletionTimestamp;
    if (mayMakePods || job?.hasActivePods)
      hold(desired, "It has lost its owner. The quota stays held until the job's Pods are gone");
    else this.#run(orphanTask(desired, this.#view, this.#model), desired);
    this.busy.push(desired.subject);
  }

  #tendLeftPods(charge: PodCharge): void {
    this.taskKeys.push(charge.taskKey);
    if (new PodWait(this.#view, charge.taskKey).isDue(this.#model.now))
      this.tasks.push(leftPodsTask(charge, this.#view));
  }

  /** A task that found Pods running rests until it is time to look again. */
  #run(task: Task, desired: DesiredWorkload | undefined): void {
    if (this.leftPods.some(({ taskKey }) => taskKey === task.key)) return;
    const wait = new PodWait(this.#view, task.key);
    this.taskKeys.push(task.key);
    if (wait.isDue(this.#model.now)) this.tasks.push(task);
    if (wait.message && desired?.heldAdmission) hold(desired, wait.message);
    if (wait.since !== undefined && desired?.heldAdmission) waitForPodsSince(desired, wait.since);
  }

  #take(step: DirectStep, pairing: Pairing): void {
    switch (step.kind) {
      case "wait":
        return step.note && this.#note(pairing, step.note);
      case "hold":
        return hold(step.desired, step.message);
      case "finish":
        return this.#finish(pairing, step.desired, step.outcome);
      case "letGo":
        return letGo(step.desired);
      case "release":
        return releaseStopped(step.desired);
      case "start":
        return pairing.job && this.#start(pairing, pairing.job, step.desired);
    }
  }

  #start(pairing: Pairing, job: Job, desired: DesiredWorkload): void {
    const start = planStart(pairing, job, desired, this.#model);
    if ("write" in start) this.#starts.set(desired, start.write);
    else if ("conflict" in start) this.#finish(pairing, desired, { reason: "FailedToStart", message: start.conflict });
    else
      this.#note(pairing, { reason: "FlavorNotFound", message: `It waits for ResourceFlavor ${start.missingFlavor}` });
  }

  #finish(pairing: Pairing, desired: DesiredWorkload, outcome: Wait): void {
    finish(desired, outcome);
    desired.events.push(finishedEvent(pairing, desired));
  }

  #noteUse({ subject, clusterQueue }: UnreservedUse): void {
    const message = `It runs with no reservation, so its requests count against ClusterQueue ${clusterQueue} until its Pods are gone`;
    if (clusterQueue) this.notes.push({ subject, reason: RUNS_UNRESERVED, message });
    this.busy.push(subject);
  }

  #note({ adapter, owner }: Pairing, wait: Wait): void {
    this.notes.push({ subject: describeObject(adapter.watch.resource, owner), ...wait });
  }
}

/** Leaves out a job while it or one of its Workloads is claimed, or unreadable and not being deleted. */
function settledPairings(view: View, model: Model, workloads: readonly DesiredWorkload[]): Pairing[] {
  const byKey = new Map(workloads.map((desired) => [desired.key, desired]));
  return adapters.flatMap((adapter) => {
    const [unreadable, claims] = [view.unreadable(adapter.watch), view.claims(adapter.watch)];
    return pair(adapter, view.all(adapter.watch), byKey, model).filter(
      ({ owner, job, workloads: owned, prebuilt }) =>
        !claims.has(objectKey(owner)) &&
        (!unreadable.has(objectKey(owner)) || job?.metadata.deletionTimestamp) &&
        !owned.concat(prebuilt ?? []).some(isLocked),
    );
  });
}

function leftPods(view: View, workloads: readonly DesiredWorkload[]): PodCharge[] {
  const charges = podCharges(view);
  if (charges.length === 0) return [];
  const holding = new Map(
    workloads.map(({ key, workload, heldAdmission }) => [key, heldAdmission && jobUidOf(workload)]),
  );
  return charges.filter(({ workload, job }) => holding.get(workload) !== job.uid);
}

/** Tender can suspend neither a job that is being deleted nor one that it no longer manages. */
function markUnstoppable({ job, workloads }: Pick<Pairing, "job" | "workloads">, model: Model): void {
  if (!job || job.outcome) return;
  const { deletionTimestamp } = job.metadata;
  for (const desired of workloads.filter(({ heldAdmission }) => heldAdmission)) {
    if (deletionTimestamp) waitForPodsSince(desired, timeOf(deletionTimestamp));
    else if (!job.isSuspended && !isManaged(job, model)) desired.isUnstoppable = true;
  }
}

/** Tender leaves such a job alone until it is corrected or deleted. */
function ofUnreadableJobs(view: View, workloads: readonly DesiredWorkload[]): DesiredWorkload[] {
  const keys = new Set(adapters.flatMap(({ watch }) => [...view.unreadable(watch)]));
  if (keys.size === 0) return [];
  return workloads.filter(({ job }) => job && !job.metadata.deletionTimestamp && keys.has(objectKey(job.metadata)));
}

function waitForPodsSince(desired: DesiredWorkload, since: number): void {
  if (desired.isDue(since + PODS_GO_WITHIN_MS)) desired.isUnstoppable = true;
}

function isOrphan(desired: DesiredWorkload): boolean {
  const { workload, heldAdmission } = desired;
  return Boolean(
    !isLocked(desired) && !workload.metadata.ownerReferences?.length && jobUidOf(workload) && heldAdmission,
  );
}

function hold(desired: DesiredWorkload, message: string): void {
  desired.note = { reason: WAITING_FOR_PODS, message };
}

/** A job that was admitted in part is back at its full size, so what it could spare has to be counted again. */
function releaseStopped(desired: DesiredWorkload): void {
  if (desired.workload.spec.podSets.some(({ minCount }) => minCount !== undefined))
    desired.put("reclaimablePods", undefined);
  release(desired);
}

/** Where this frees quota it is a claim, as a release is, so that it cannot cross another pass's start. */
function letGo(desired: DesiredWorkload): void {
  const body = withoutFinalizer(desired.workload.metadata);
  const spends = desired.heldAdmission && ({ kind: "release" } as const);
  desired.edit = { verb: "merge", body, spends, reason: "Let it go, since its job no longer needs it" };
}

export function foreignOwnerNote(desired: DesiredWorkload): Note | undefined {
  const owner = controllerOf(desired) ?? desired.workload.metadata.ownerReferences?.[0];
  if (!owner || adapterFor(owner) || desired.is("Finished")) return undefined;
  const message =
    `Tender has no adapter for ${owner.kind} (${owner.apiVersion}), so another controller has to start and stop ` +
    `${owner.name}, and to release and finish this Workload`;
  return { subject: desired.subject, reason: "NoAdapter", message };
}
