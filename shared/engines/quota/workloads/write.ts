import type { Note, Update, Write } from "#contract/engine.ts";
import type { Condition } from "#kube/conditions.ts";
import { mergePatch, sameContent } from "#kube/content.ts";
import { isRecord, type JsonObject } from "#util/json.ts";
import type { WorkloadStatus } from "../facts/workload.ts";
import { ADMISSION_MANAGER, MANAGER, WAITING_FOR_PODS } from "../names.ts";
import { watches } from "../versions/v1beta2.ts";
import { type Draft, type Edit, shorten } from "./draft.ts";
import { eventsOf } from "./events.ts";
import { isUnreadableAndDeleted } from "./unreadable.ts";

const { resource } = watches.workloads;

/** `Finished` is among them because an apply that left it out would drop one that this manager wrote. */
const OWN_CONDITIONS = new Set([
  "QuotaReserved",
  "Admitted",
  "Evicted",
  "Preempted",
  "Requeued",
  "DeactivationTarget",
  "Finished",
]);

/** Later decisions read these. Every other reason for a wait is there only for people. */
const STEERING_REASONS = new Set(["OnHold", "WaitingForPreemptedWorkloads"]);

/** The one write that takes a Workload towards its draft. What it leaves undone, the next pass finds again. */
export function workloadWrite(draft: Draft): Write | undefined {
  const { edit, spends, workload } = draft;
  if (draft.lock && !(isUnreadableAndDeleted(draft) && !spends && editsFinalizers(edit))) return undefined;
  if (edit && !spends) return { manager: MANAGER, ...edit, resource, target: workload.metadata };
  return sameContent(workload.status, draft.status) ? undefined : statusWrite(draft);
}

function editsFinalizers(edit: Edit | undefined): boolean {
  return edit?.verb === "merge" && isRecord(edit.body.metadata) && "finalizers" in edit.body.metadata;
}

export function workloadNote(draft: Draft): Note | undefined {
  const { subject, note } = draft;
  if (draft.is("Evicted") && draft.heldAdmission && note?.reason !== WAITING_FOR_PODS) {
    const message = `It was evicted (${draft.condition("Evicted")?.reason}), and holds its quota until its owner releases it`;
    return { subject, reason: "WaitingForRelease", message };
  }
  return note && { subject, reason: note.reason, message: shorten(note.message) };
}

/**
 * An apply cannot remove what another manager wrote, so a removal is a merge patch. An admission is an apply all the
 * same, so that Kueue could remove it again; anything that it fails to remove is a removal in the next pass.
 */
export function statusWrite(draft: Draft): Update {
  const { workload, status, spends, reasons } = draft;
  const isApply = spends?.kind === "admit" || !losesAnything(workload.status, status);
  return {
    verb: isApply ? "apply" : "merge",
    resource,
    target: workload.metadata,
    subresource: "status",
    manager: ADMISSION_MANAGER,
    body: { status: isApply ? ownPart(status) : mergePatch(workload.status, status) },
    reason: reasons.join("; "),
    spends,
    isLowPriority: !spends && onlyExplainsWait(workload.status, status),
    events: eventsOf(draft),
  };
}

function onlyExplainsWait(before: WorkloadStatus, after: WorkloadStatus): boolean {
  const rest = ({ conditions, ...status }: WorkloadStatus) => ({
    ...status,
    conditions: conditions.filter((condition) => !isExplanation(condition)),
    resourceRequests: undefined,
  });
  return sameContent(rest(before), rest(after));
}

function isExplanation({ type, status, reason }: Condition): boolean {
  return (type === "QuotaReserved" || type === "Admitted") && status === "False" && !STEERING_REASONS.has(reason);
}

function ownPart(status: WorkloadStatus): JsonObject {
  const conditions = status.conditions.filter(({ type }) => OWN_CONDITIONS.has(type));
  return { ...status, conditions, reclaimablePods: undefined };
}

function losesAnything(before: unknown, after: unknown): boolean {
  if (before === after || before === undefined) return false;
  if (Array.isArray(before) && Array.isArray(after)) {
    const entries = new Map(after.map((entry, index) => [identify(entry, index), entry]));
    return before.some((entry, index) => losesAnything(entry, entries.get(identify(entry, index))));
  }
  if (isRecord(before) && isRecord(after)) {
    return Object.keys(before).some((key) => !Object.hasOwn(after, key) || losesAnything(before[key], after[key]));
  }
  return after === undefined;
}

function identify(entry: unknown, index: number): unknown {
  return (isRecord(entry) ? (entry.type ?? entry.name) : undefined) ?? index;
}
