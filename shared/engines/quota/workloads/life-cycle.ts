import type { Model } from "../model.ts";
import { GROUP, JOB_UID_LABEL } from "../names.ts";
import { hasFinalizer, withoutFinalizer } from "../queues/finalizers.ts";
import type { Forest } from "../queues/queue.ts";
import { checksIn, describeChecks, takeLateRetries } from "./checks.ts";
import { enforceRetention } from "./deadlines.ts";
import { type Draft, timeOf } from "./draft.ts";
import { expireBackoff, tendPending } from "./requeue.ts";
import { tendReservation } from "./reservation.ts";
import { evict, finish, OWNER_NOT_FOUND, targetForDeactivation } from "./transitions.ts";
import { isUnreadableAndDeleted } from "./unreadable.ts";

/** Everything that happens to one Workload whatever the others do. */
export function tend(draft: Draft, model: Model, forest: Forest): void {
  if (isUnreadableAndDeleted(draft)) return tendOrphan(draft);
  if (draft.is("Finished")) enforceRetention(draft, model.settings);
  else followPriorityClass(draft, model);
  tendOrphan(draft);
  if (draft.is("Finished")) return;

  if (!draft.workload.spec.active) return deactivate(draft);
  if (draft.is("DeactivationTarget")) return switchOff(draft);
  const rejected = checksIn(draft, "Rejected");
  if (rejected.length > 0) return targetForDeactivation(draft, "AdmissionCheck", describeChecks(rejected));

  takeLateRetries(draft);
  expireBackoff(draft);
  const admission = draft.heldAdmission;
  if (admission) tendReservation(draft, admission, model, forest);
  else if (!draft.is("QuotaReserved")) tendPending(draft, model);
}

/** With no owner, nobody else will finish a job's Workload or drop its finalizer. */
function tendOrphan(draft: Draft): void {
  const { metadata } = draft.workload;
  const isDeleted = metadata.deletionTimestamp !== undefined;
  if (metadata.ownerReferences?.length || !(isDeleted || metadata.labels?.[JOB_UID_LABEL])) return;
  // Its pods may have outlived its job, so a task looks for them first.
  if (draft.heldAdmission && metadata.labels?.[JOB_UID_LABEL]) return;
  if (!isDeleted && !draft.is("Finished")) {
    finish(draft, OWNER_NOT_FOUND);
  } else if (hasFinalizer(metadata)) {
    draft.edit = { verb: "merge", body: withoutFinalizer(metadata), reason: "Let it go, since it has no owner" };
  }
}

/** A class that has stood unchanged since before the Workload was made does not override the Workload's own priority. */
function followPriorityClass(draft: Draft, { workloadPriorityClasses }: Model): void {
  const { metadata, spec } = draft.workload;
  const source = spec.priorityClassRef?.group === GROUP && workloadPriorityClasses.readable(spec.priorityClassRef.name);
  if (!source || source.value === spec.priority) return;
  const { name, generation = 1, creationTimestamp } = source.metadata;
  if (generation === 1 && timeOf(creationTimestamp) <= timeOf(metadata.creationTimestamp)) return;
  draft.priority = source.value;
  const reason = `Set its priority to ${source.value}, the value of WorkloadPriorityClass ${name}`;
  draft.edit = { verb: "merge", body: { spec: { priority: source.value } }, reason };
}

function switchOff(draft: Draft): void {
  const reason = `Deactivate it due to ${draft.condition("DeactivationTarget")?.message}`;
  draft.edit = { verb: "merge", body: { spec: { active: false } }, reason };
}

function deactivate(draft: Draft): void {
  const target = draft.condition("DeactivationTarget");
  const isEvicted = draft.is("Evicted") && draft.condition("Evicted")?.reason.startsWith("Deactivated");
  draft.put("requeueState", undefined);
  draft.put(
    "conditions",
    draft.status.conditions.filter((condition) => condition !== target),
  );
  const message = "The workload is deactivated";
  if (target?.status === "True") {
    evict(draft, {
      reason: "Deactivated",
      message: `${message} due to ${target.message}`,
      underlyingCause: target.reason,
    });
  } else if (!isEvicted) {
    evict(draft, { reason: "Deactivated", message });
  }
  draft.because("Clear what no longer applies to a deactivated Workload");
}
