import type { Job } from "../facts/job.ts";
import type { Model } from "../model.ts";
import { hasFinalizer } from "../queues/finalizers.ts";
import type { Draft, Wait } from "../workloads/draft.ts";
import { isStopped, isStopping, prebuiltNameOf } from "./marks.ts";
import { matches } from "./match.ts";
import { controllerOf, isManaged, type Pairing } from "./pairing.ts";
import { type Priority, priorityOf } from "./priority.ts";

/** Taken on the snapshot's word. */
export type DirectStep =
  | { kind: "wait"; note?: Wait; draft?: Draft }
  | { kind: "finish"; draft: Draft; outcome: Wait }
  | { kind: "letGo" | "release" | "start"; draft: Draft };

/** Needs a whole template, or rests on something being absent or different, so a task reads it all again first. */
export type LiveStep = { why: string } & (
  | { kind: "stop"; draft?: Draft }
  | { kind: "create"; priority: Priority }
  | { kind: "adopt" | "rewrite" | "delete" | "giveUp" | "orphan"; draft: Draft }
);

export type Step = DirectStep | LiveStep;

const NOTHING: Step = { kind: "wait" };

/** The one thing that a job and its Workloads need next. */
export function nextStep(pairing: Pairing, model: Model): Step {
  const { job, drafts } = pairing;
  if (!job || job.metadata.deletionTimestamp) return withoutJob(drafts);
  if (job.outcome) return afterEnd(drafts, job.outcome);
  if (!isManaged(job, model)) return wait("NotManaged", "Tender does not manage it, though it has a Workload");

  const own = ownWorkload(pairing, job, model);
  const extra = drafts.find((draft) => draft !== own && (!isDeleted(draft) || isGuarded(draft)));
  if (extra && (own || isStopped(job))) return discard(extra, "its job has another");
  return own ? withWorkload(job, own, model) : withoutWorkload(job, pairing.prebuilt, model);
}

function withoutJob(drafts: readonly Draft[]): Step {
  const draft = drafts.find((one) => isGuarded(one) || !(isDeleted(one) || one.is("Finished")));
  if (!draft) return NOTHING;
  return draft.is("Finished") ? letGo(draft) : { kind: "orphan", draft, why: "End the Workload of a job that is gone" };
}

function afterEnd(drafts: readonly Draft[], outcome: Wait): Step {
  const unfinished = drafts.find((draft) => !draft.is("Finished") && !isDeleted(draft));
  if (unfinished) return { kind: "finish", draft: unfinished, outcome };
  const guarded = drafts.find(isGuarded);
  return guarded ? letGo(guarded) : NOTHING;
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
  if (isDeleted(draft)) return stop("Its Workload is being deleted") ?? letGo(draft);
  if (!matches(draft, job, model)) return stop("Its Workload does not match it") ?? replace(job, draft);
  if (draft.is("Finished")) return isGuarded(draft) ? letGo(draft) : finishedEarly(draft);

  if (draft.is("Evicted") && draft.is("QuotaReserved")) {
    const release: Step = { kind: job.hasActivePods ? "wait" : "release", draft };
    return stop(draft.condition("Evicted")?.message || "Its Workload was evicted") ?? release;
  }
  if (!draft.heldAdmission || !draft.is("Admitted")) return stop("It is not admitted") ?? { kind: "wait", draft };
  if (!job.isSuspended && !isStopping(job)) return { kind: "wait", draft };
  return stop("It was suspended, and starts afresh") ?? { kind: "start", draft };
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
