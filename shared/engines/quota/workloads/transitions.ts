import type { ClusterQueue } from "../facts/queues.ts";
import type { Admission } from "../facts/workload.ts";
import { outstandingChecks, resetChecks, syncChecks } from "./checks.ts";
import type { Draft, Wait } from "./draft.ts";

export interface Eviction {
  reason: string;
  message: string;
  underlyingCause?: string;
}

export const UNSATISFIED_CHECKS = "UnsatisfiedAdmissionChecks";
export const OWNER_NOT_FOUND = { reason: "OwnerNotFound", message: "The workload's owner no longer exists" };

/** Gives the Workload quota, and admits it unless a check is outstanding. */
export function reserve(draft: Draft, admission: Admission, queue: ClusterQueue): void {
  draft.note = undefined;
  markReserved(draft, admission);
  syncChecks(draft, queue);
  admitIfChecked(draft);
  const admitted = draft.is("Admitted");
  draft.spends = { kind: "admit", admission, admitted };
  draft.because(`${admitted ? "Admit it to" : "Reserve quota in"} ClusterQueue ${admission.clusterQueue}`);
}

export function markReserved(draft: Draft, admission: Admission): void {
  draft.put("admission", admission);
  draft.put("resourceRequests", undefined);
  draft.set("QuotaReserved", true, "QuotaReserved", `Quota reserved in ClusterQueue ${admission.clusterQueue}`);
  for (const type of ["Evicted", "Preempted"]) {
    if (draft.is(type)) draft.set(type, false, "QuotaReserved", `Previously: ${draft.condition(type)?.message}`);
  }
}

export function markAdmitted(draft: Draft): void {
  draft.set("Admitted", true, "Admitted", "The workload is admitted");
}

export function admitIfChecked(draft: Draft): void {
  if (outstandingChecks(draft).length === 0) return markAdmitted(draft);
  markUnadmitted(draft, UNSATISFIED_CHECKS, "The workload has not all checks ready");
  noteOutstandingChecks(draft);
}

export function noteOutstandingChecks(draft: Draft): void {
  const names = outstandingChecks(draft).map(({ name }) => name);
  const message = `It has quota, and waits for AdmissionCheck(s): ${names.join(", ")}`;
  draft.note = { reason: UNSATISFIED_CHECKS, message };
}

/** Leaves the Workload without quota, and says why. */
export function keepWaiting(draft: Draft, wait: Wait): void {
  markUnreserved(draft, wait);
  draft.note = wait;
  draft.because(`Say why it waits: ${wait.message}`);
}

/** For a Workload whose turn has not come. The outcome of its last attempt stands, and only the note says more. */
export function awaitTurn(draft: Draft, explanation: string): void {
  const last = draft.condition("QuotaReserved");
  const stands =
    last && ["PendingEvaluation", "WaitingForQuota", "ExceedsMaxQuota", "NoMatchingFlavor"].includes(last.reason);
  const reason = "PendingEvaluation";
  keepWaiting(draft, stands ? last : { reason, message: "Workload is pending evaluation in the scheduling queue" });
  draft.note = { reason, message: explanation };
}

/** The first half of an eviction. The quota stays held until the Workload's owner releases it. */
export function evict(draft: Draft, { reason, message, underlyingCause = "" }: Eviction): void {
  const shownReason = reason === "Deactivated" && underlyingCause ? `${reason}DueTo${underlyingCause}` : reason;
  const counts = draft.status.schedulingStats?.evictions ?? [];
  const old = counts.find((entry) => entry.reason === reason && entry.underlyingCause === underlyingCause);
  const raised = { reason, underlyingCause, count: (old?.count ?? 0) + 1 };
  draft.set("Evicted", true, shownReason, message);
  draft.put("schedulingStats", { evictions: old ? counts.with(counts.indexOf(old), raised) : [...counts, raised] });
  resetChecks(draft);
  draft.spends = { kind: "evict", reason: shownReason };
  draft.because(`Evict it: ${message}`);
}

/** The second half of an eviction, once the pods are gone. */
export function release(draft: Draft): void {
  const { reason = "", message = "" } = draft.condition("Evicted") ?? {};
  markUnreserved(draft, { reason: "PendingEvaluation", message });
  draft.set("Requeued", reason === "Preempted", reason, message);
  draft.spends = { kind: "release" };
  draft.because("Release its quota, since its job has stopped");
}

export function finish(draft: Draft, { reason, message }: Wait): void {
  draft.set("Finished", true, reason, message);
  draft.because(`Finish it as ${reason}${message && `: ${message}`}`);
}

/** The first step of switching a Workload off. Later passes clear `spec.active`, and then evict it. */
export function targetForDeactivation(draft: Draft, cause: string, text: string): void {
  draft.set("DeactivationTarget", true, cause, text);
  draft.because(`Mark it for deactivation due to ${text}`);
}

function markUnreserved(draft: Draft, { reason, message }: Wait): void {
  draft.put("admission", undefined);
  draft.set("QuotaReserved", false, reason, message);
  markUnadmitted(draft, "NoReservation", "The workload has no reservation");
}

function markUnadmitted(draft: Draft, reason: string, message: string): void {
  if (draft.is("Admitted")) {
    const seconds = Math.max(0, Math.floor((draft.now - draft.since("Admitted")) / 1000));
    draft.put("accumulatedPastExecutionTimeSeconds", (draft.status.accumulatedPastExecutionTimeSeconds ?? 0) + seconds);
  }
  draft.set("Admitted", false, reason, message);
}
