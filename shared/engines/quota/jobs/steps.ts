import type { Job } from "../facts/job.ts";
import type { Model } from "../model.ts";
import { hasFinalizer } from "../queues/finalizers.ts";
import type { Draft, Wait } from "../workloads/draft.ts";
import { OWNER_NOT_FOUND } from "../workloads/transitions.ts";
import { isStopped, isStopping, prebuiltNameOf } from "./marks.ts";
import { assignmentOf, matches } from "./match.ts";
import { controllerOf, isManaged, type Pairing } from "./pairing.ts";
import { type Priority, priorityOf } from "./priority.ts";

/** Taken on the snapshot's word. */
export type DirectStep =
  | { kind: "wait"; note?: Wait; draft?: Draft }
  | { kind: "hold"; draft: Draft; message: string }
  | { kind: "finish"; draft: Draft; outcome: Wait }
  | { kind: "letGo" | "release" | "start"; draft: Draft };

/** Needs a whole template, or rests on something being absent or different, so a task reads it all again first. */
export type LiveStep = { why: string } & (
  | { kind: "stop"; draft?: Draft }
  | { kind: "create"; priority: Priority }
  | { kind: "adopt" | "rewrite" | "delete" | "giveUp"; draft: Draft }
  | { kind: "fail" | "orphan"; draft: Draft; outcome: Wait }
);

export type Step = DirectStep | LiveStep;

const NOTHING: Step = { kind: "wait" };

/** The one thing that a job and its Workloads need next. No step frees quota while the job may have pods. */
export function nextStep(pairing: Pairing, model: Model): Step {
  const { job, drafts } = pairing;
  if (!job || job.metadata.deletionTimestamp)
    return holdForPods(job, drafts, "The job is being deleted") ?? withoutJob(drafts);
  if (job.outcome) return holdForPods(job, drafts, "The job has ended") ?? afterEnd(drafts, job.outcome);
  if (!isManaged(job, model)) return unmanaged(job, drafts);

  const own = ownWorkload(pairing, job, model);
  const extra = drafts.find((draft) => draft !== own && (!isDeleted(draft) || isGuarded(draft)));
  const isSpare = own && (own.heldAdmission || !extra?.heldAdmission);
  if (extra && isSpare) return discard(extra, "its job has another");
  if (extra && isStopped(job))
    return holdForPods(job, [extra], "The job has another Workload") ?? discard(extra, "its job has another");
  return own ? withWorkload(job, own, model) : withoutWorkload(job, pairing.prebuilt, model);
}

function holdForPods(job: Job | undefined, drafts: readonly Draft[], cause: string): DirectStep | undefined {
  const draft = job?.hasActivePods && drafts.find(({ heldAdmission }) => heldAdmission);
  return draft
    ? { kind: "hold", draft, message: `${cause}. The quota stays held until the job's Pods are gone` }
    : undefined;
}

function withoutJob(drafts: readonly Draft[]): Step {
  const draft = drafts.find((one) => isGuarded(one) || !(isDeleted(one) || one.is("Finished")));
  if (!draft) return NOTHING;
  if (draft.is("Finished") && !draft.heldAdmission) return letGo(draft);
  return { kind: "orphan", draft, outcome: OWNER_NOT_FOUND, why: "End the Workload of a job that is gone" };
}

function afterEnd(drafts: readonly Draft[], outcome: Wait): Step {
  const draft = drafts.find((one) => !one.is("Finished") && !isDeleted(one));
  // A job succeeds only once its pods have ended, but it can fail before they have.
  if (draft?.heldAdmission && outcome.reason === "Failed") {
    return { kind: "fail", draft, outcome, why: "Finish the Workload of a job that has failed" };
  }
  if (draft) return { kind: "finish", draft, outcome };
  const guarded = drafts.find(isGuarded);
  return guarded ? letGo(guarded) : NOTHING;
}

/** Tender no longer starts or stops such a job, so the quota stays with it until it has stopped by other means. */
function unmanaged(job: Job, drafts: readonly Draft[]): Step {
  const idle = job.isSuspended && !job.hasActivePods ? drafts : [];
  const ended = idle.find((draft) => isGuarded(draft) && (isDeleted(draft) || draft.is("Finished")));
  if (ended) return letGo(ended);
  const evicted = idle.find((draft) => draft.is("Evicted") && draft.heldAdmission);
  if (evicted) return { kind: "release", draft: evicted };
  const holds = drafts.some(({ heldAdmission }) => heldAdmission) ? ", which holds its quota until the job ends" : "";
  return wait("NotManaged", `Tender does not manage it, though it has a Workload${holds}`);
}

/** Of several, the one that disturbs the job least. */
function ownWorkload({ drafts, prebuilt }: Pairing, job: Job, model: Model): Draft | undefined {
  if (prebuiltNameOf(job)) return drafts.find((draft) => draft === prebuilt);
  if (drafts.length <= 1) return drafts[0];
  const fitting = drafts.filter((draft) => !isDeleted(draft) && matches(draft, job, model));
  return fitting.find((draft) => draft.heldAdmission) ?? fitting[0] ?? drafts[0];
}

function withoutWorkload(job: Job, prebuilt: Draft | undefined, model: Model): Step {
  const name = prebuiltNameOf(job);
  if (prebuilt && !controllerOf(prebuilt) && !isDeleted(prebuilt)) {
    return { kind: "adopt", draft: prebuilt, why: `Adopt the prebuilt Workload ${name}` };
  }
  if (!isStopped(job)) return { kind: "stop", why: "It has no Workload" };
  if (name) return wait("WaitingForWorkload", `Its prebuilt Workload ${name} is missing, or belongs to another job`);
  if (job.hasActivePods) return wait("WaitingForPods", "It gets a Workload once its pods are gone");
  const priority = priorityOf(job, model);
  if ("reason" in priority) return { kind: "wait", note: priority };
  return { kind: "create", priority, why: "Create its Workload" };
}

function withWorkload(job: Job, draft: Draft, model: Model): Step {
  const stop = (why: string): Step | undefined => (isStopped(job) ? undefined : { kind: "stop", draft, why });
  const drain = (why: string) => stop(why) ?? holdForPods(job, [draft], why);
  if (isDeleted(draft)) return drain("Its Workload is being deleted") ?? letGo(draft);
  if (!matches(draft, job, model) || outgrows(job, draft)) {
    return drain("Its Workload does not match it") ?? replace(job, draft);
  }
  if (draft.is("Finished")) {
    return drain("Its Workload is finished") ?? (isGuarded(draft) ? letGo(draft) : finishedEarly(draft));
  }

  if (draft.is("Evicted") && draft.is("QuotaReserved")) {
    const release: Step = { kind: job.hasActivePods ? "wait" : "release", draft };
    return stop(draft.condition("Evicted")?.message || "Its Workload was evicted") ?? release;
  }
  const isAdmitted = draft.heldAdmission && draft.is("Admitted") && draft.workload.spec.active;
  if (!isAdmitted) return stop("It is not admitted") ?? { kind: "wait", draft };
  if (!job.isSuspended && !isStopping(job)) return { kind: "wait", draft };
  return stop("It was suspended, and starts afresh") ?? { kind: "start", draft };
}

/** Whether it would run more pods than were admitted, as when pods were wrongly reported as reclaimable. */
function outgrows({ podSets = [], isSuspended }: Job, draft: Draft): boolean {
  return draft.workload.spec.podSets.some((podSet, index) => {
    const { count = 0, reclaimable = 0 } = podSets[index] ?? {};
    // Its start will shrink it to fit.
    if (isSuspended && podSet.minCount !== undefined) return false;
    return count - reclaimable > (assignmentOf(draft, podSet)?.count ?? Infinity);
  });
}

function replace(job: Job, draft: Draft): Step {
  if (prebuiltNameOf(job)) {
    if (!draft.is("Finished")) return { kind: "giveUp", draft, why: "End a prebuilt Workload that does not match" };
    return isGuarded(draft) ? letGo(draft) : finishedEarly(draft);
  }
  if (draft.is("QuotaReserved") || draft.is("Finished")) return discard(draft, "it no longer matches its job");
  return { kind: "rewrite", draft, why: "Rewrite its Workload to match it" };
}

function discard(draft: Draft, cause: string): Step {
  return isDeleted(draft) ? letGo(draft) : { kind: "delete", draft, why: `Delete ${draft.subject}, since ${cause}` };
}

function letGo(draft: Draft): Step {
  return isGuarded(draft) ? { kind: "letGo", draft } : NOTHING;
}

function finishedEarly(draft: Draft): Step {
  const { reason, message } = draft.condition("Finished") ?? {};
  return wait("WorkloadFinished", `${draft.subject} ended early (${reason}: ${message}). Delete it to try again`);
}

function wait(reason: string, message: string): Step {
  return { kind: "wait", note: { reason, message } };
}

function isDeleted({ workload }: Draft): boolean {
  return workload.metadata.deletionTimestamp !== undefined;
}

function isGuarded({ workload }: Draft): boolean {
  return hasFinalizer(workload.metadata);
}
