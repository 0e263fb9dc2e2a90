import type { Note, Task, Update, View } from "#contract/engine.ts";
import { describeObject, objectKey } from "#kube/object.ts";
import type { Job } from "../facts/job.ts";
import type { Model } from "../model.ts";
import { RUNS_UNRESERVED, WAITING_FOR_PODS } from "../names.ts";
import { withoutFinalizer } from "../queues/finalizers.ts";
import { type Draft, timeOf, type Wait } from "../workloads/draft.ts";
import { finish, release } from "../workloads/transitions.ts";
import { isUnsettled } from "../workloads/unreadable.ts";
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

/** One decision's step for every job. What concerns a Workload goes into its draft. */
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
  readonly #starts = new Map<Draft, Update>();
  readonly #view: View;
  readonly #model: Model;

  constructor(view: View, model: Model, drafts: readonly Draft[]) {
    this.#view = view;
    this.#model = model;
    // Before any draft is edited: what this plan frees counts only once it is seen.
    this.unreserved = unreservedUses(view, model, drafts);
    for (const use of this.unreserved) this.#noteUse(use);
    this.leftPods = leftPods(view, drafts);
    for (const charge of this.leftPods) this.#tendLeftPods(charge);
    for (const draft of ofUnreadableJobs(view, drafts)) draft.isUnstoppable = true;
    const pairings = settledPairings(view, model, drafts);
    // Jobs that run go first, so that stopping one never waits behind the Workloads of a flood.
    for (const pairing of pairings) if (pairing.job?.isSuspended === false) this.#tend(pairing);
    for (const pairing of pairings) if (pairing.job?.isSuspended !== false) this.#tend(pairing);
    for (const draft of drafts) if (isOrphan(draft)) this.#tendOrphan(draft);
  }

  /** To be asked once the drafts are final: a Workload that this same decision evicts starts nothing. */
  starts(): Update[] {
    return [...this.#starts].flatMap(([draft, write]) => (draft.spends || draft.is("DeactivationTarget") ? [] : write));
  }

  #tend(pairing: Pairing): void {
    const step = nextStep(pairing, this.#model);
    markUnstoppable(pairing, this.#model);
    if ("why" in step)
      this.#run(taskFor(pairing, step, this.#view, this.#model), "draft" in step ? step.draft : undefined);
    else this.#take(step, pairing);
    if (step.kind === "orphan" && step.draft.heldAdmission && !step.draft.note) {
      hold(step.draft, "The job is deleted. The quota stays held until Tender has seen that none of its Pods runs");
    }
    if ("why" in step || step.kind === "start" || "note" in step) this.busy.push(pairing.owner.uid);
    const draft = "draft" in step && KEEPS_WORKLOAD.has(step.kind) ? step.draft : undefined;
    if (pairing.job && draft && !draft.is("Finished")) keepUp(draft, pairing.job, this.#model);
  }

  /** A Workload loses its owner while the job's pods run on, as with `kubectl delete --cascade=orphan`. */
  #tendOrphan(draft: Draft): void {
    const { job } = draft;
    markUnstoppable({ job, drafts: [draft] }, this.#model);
    const mayMakePods = job && !job.isSuspended && !job.outcome && !job.metadata.deletionTimestamp;
    if (mayMakePods || job?.hasActivePods)
      hold(draft, "It has lost its owner. The quota stays held until the job's Pods are gone");
    else this.#run(orphanTask(draft, this.#view, this.#model), draft);
    this.busy.push(draft.subject);
  }

  #tendLeftPods(charge: PodCharge): void {
    this.taskKeys.push(charge.taskKey);
    if (new PodWait(this.#view, charge.taskKey).isDue(this.#model.now))
      this.tasks.push(leftPodsTask(charge, this.#view));
  }

  /** A task that found Pods running rests until it is time to look again. */
  #run(task: Task, draft: Draft | undefined): void {
    if (this.leftPods.some(({ taskKey }) => taskKey === task.key)) return;
    const wait = new PodWait(this.#view, task.key);
    this.taskKeys.push(task.key);
    if (wait.isDue(this.#model.now)) this.tasks.push(task);
    if (wait.message && draft?.heldAdmission) hold(draft, wait.message);
    if (wait.since !== undefined && draft?.heldAdmission) waitForPodsSince(draft, wait.since);
  }

  #take(step: DirectStep, pairing: Pairing): void {
    switch (step.kind) {
      case "wait":
        return step.note && this.#note(pairing, step.note);
      case "hold":
        return hold(step.draft, step.message);
      case "finish":
        return this.#finish(pairing, step.draft, step.outcome);
      case "letGo":
        return letGo(step.draft);
      case "release":
        return releaseStopped(step.draft);
      case "start":
        return pairing.job && this.#start(pairing, pairing.job, step.draft);
    }
  }

  #start(pairing: Pairing, job: Job, draft: Draft): void {
    const start = planStart(pairing, job, draft, this.#model);
    if ("write" in start) this.#starts.set(draft, start.write);
    else if ("conflict" in start) this.#finish(pairing, draft, { reason: "FailedToStart", message: start.conflict });
    else
      this.#note(pairing, { reason: "FlavorNotFound", message: `It waits for ResourceFlavor ${start.missingFlavor}` });
  }

  #finish(pairing: Pairing, draft: Draft, outcome: Wait): void {
    finish(draft, outcome);
    draft.events.push(finishedEvent(pairing, draft));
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
function settledPairings(view: View, model: Model, drafts: readonly Draft[]): Pairing[] {
  const byKey = new Map(drafts.map((draft) => [draft.key, draft]));
  return adapters.flatMap((adapter) => {
    const [unreadable, claims] = [view.unreadable(adapter.watch), view.claims(adapter.watch)];
    return pair(adapter, view.all(adapter.watch), byKey, model).filter(
      ({ owner, job, drafts: owned, prebuilt }) =>
        !claims.has(objectKey(owner)) &&
        (!unreadable.has(objectKey(owner)) || job?.metadata.deletionTimestamp) &&
        !owned.concat(prebuilt ?? []).some(isUnsettled),
    );
  });
}

function leftPods(view: View, drafts: readonly Draft[]): PodCharge[] {
  const charges = podCharges(view);
  if (charges.length === 0) return [];
  const holding = new Map(drafts.map(({ key, workload, heldAdmission }) => [key, heldAdmission && jobUidOf(workload)]));
  return charges.filter(({ workload, job }) => holding.get(workload) !== job.uid);
}

/** Tender can suspend neither a job that is being deleted nor one that it no longer manages. */
function markUnstoppable({ job, drafts }: Pick<Pairing, "job" | "drafts">, model: Model): void {
  if (!job || job.outcome) return;
  const { deletionTimestamp } = job.metadata;
  for (const draft of drafts.filter(({ heldAdmission }) => heldAdmission)) {
    if (deletionTimestamp) waitForPodsSince(draft, timeOf(deletionTimestamp));
    else if (!job.isSuspended && !isManaged(job, model)) draft.isUnstoppable = true;
  }
}

/** Tender leaves such a job alone until it is corrected or deleted. */
function ofUnreadableJobs(view: View, drafts: readonly Draft[]): Draft[] {
  const keys = new Set(adapters.flatMap(({ watch }) => [...view.unreadable(watch)]));
  if (keys.size === 0) return [];
  return drafts.filter(({ job }) => job && !job.metadata.deletionTimestamp && keys.has(objectKey(job.metadata)));
}

function waitForPodsSince(draft: Draft, since: number): void {
  if (draft.isDue(since + PODS_GO_WITHIN_MS)) draft.isUnstoppable = true;
}

function isOrphan(draft: Draft): boolean {
  const { workload, heldAdmission } = draft;
  return Boolean(
    !isUnsettled(draft) && !workload.metadata.ownerReferences?.length && jobUidOf(workload) && heldAdmission,
  );
}

function hold(draft: Draft, message: string): void {
  draft.note = { reason: WAITING_FOR_PODS, message };
}

/** A job that was admitted in part is back at its full size, so what it could spare has to be counted again. */
function releaseStopped(draft: Draft): void {
  if (draft.workload.spec.podSets.some(({ minCount }) => minCount !== undefined))
    draft.put("reclaimablePods", undefined);
  release(draft);
}

/** Where this frees quota it is a claim, as a release is, so that it cannot cross another pass's start. */
function letGo(draft: Draft): void {
  const body = withoutFinalizer(draft.workload.metadata);
  const spends = draft.heldAdmission && ({ kind: "release" } as const);
  draft.edit = { verb: "merge", body, spends, reason: "Let it go, since its job no longer needs it" };
}

export function foreignOwnerNote(draft: Draft): Note | undefined {
  const owner = controllerOf(draft) ?? draft.workload.metadata.ownerReferences?.[0];
  if (!owner || adapterFor(owner) || draft.is("Finished")) return undefined;
  const message =
    `Tender has no adapter for ${owner.kind} (${owner.apiVersion}), so another controller has to start and stop ` +
    `${owner.name}, and to release and finish this Workload`;
  return { subject: draft.subject, reason: "NoAdapter", message };
}
