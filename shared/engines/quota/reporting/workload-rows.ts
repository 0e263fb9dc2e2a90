import { intent, type Row, type Standing } from "#contract/reporting.ts";
import { tidyTime } from "#util/time.ts";
import { sentence } from "#util/words.ts";
import type { ObjectRef } from "#kube/object.ts";
import { WAITING_FOR_PODS } from "../names.ts";
import type { DesiredWorkload } from "../workloads/desired.ts";
import type { Case, Analysis } from "./analysis.ts";

/** No amount of waiting ends these. */
const HOPELESS = new Set(["Misconfigured", "ExceedsMaxQuota", "NoMatchingFlavor"]);

export function subjectOf({ workload: { metadata } }: DesiredWorkload): ObjectRef {
  return { kind: "Workload", namespace: metadata.namespace, name: metadata.name };
}

export function workloadRow(one: Case, analysis: Analysis): Row {
  const queue = analysis.queueNameOf(one.seen);
  const { namespace, name } = one.seen.workload.metadata;
  const { state, health, message, since } = standingOf(one, analysis);
  const parent = queue ? { kind: "ClusterQueue", name: queue } : undefined;
  const position = one.place?.position;
  const hasFailed = (state === "Finished" && one.seen.condition("Finished")?.reason.startsWith("Failed")) || undefined;
  return { kind: "Workload", namespace, name, state, health, message, since, parent, position, hasFailed };
}

function standingOf(one: Case, analysis: Analysis): Standing {
  const { seen, decided } = one;
  if (decided.lock === "unreadable") {
    return { state: "Unreadable", health: "failing", message: sentence(decided.note?.message ?? "") };
  }
  if (decided.note?.reason === WAITING_FOR_PODS) {
    return { state: "Releasing", health: "waiting", message: sentence(decided.note.message) };
  }
  if (seen.is("Finished") && seen.heldAdmission) {
    const message = `It has finished (${seen.condition("Finished")?.reason}), and holds its quota until its pods are gone.`;
    return { state: "Releasing", health: "moving", message, since: sinceOf(seen, "Finished") };
  }
  if (seen.is("Finished")) {
    const message = `It has finished (${seen.condition("Finished")?.reason}).`;
    return { state: "Finished", health: "settled", message, since: sinceOf(seen, "Finished") };
  }
  if (!seen.workload.spec.active && !seen.heldAdmission) {
    const message = "It is switched off: its spec.active is false.";
    return { state: "Deactivated", health: "failing", message, since: sinceOf(seen, "Evicted") };
  }
  return seen.heldAdmission ? holding(one, analysis) : pending(one, analysis);
}

function holding(one: Case, { view }: Analysis): Standing {
  const { seen, decided } = one;
  if (seen.is("Evicted")) {
    const message = `It was evicted (${seen.condition("Evicted")?.reason}), and holds its quota until its pods are gone.`;
    return { state: "Evicted", health: "moving", message, since: sinceOf(seen, "Evicted") };
  }
  const state = seen.is("Admitted") ? "Admitted" : "QuotaReserved";
  const since = sinceOf(seen, state);
  const action = nextAction(one);
  if (action) return { state, health: "moving", message: intent(view, action), since };
  if (state === "Admitted") return { state, health: "settled", message: "It is admitted.", since };
  return { state, health: "waiting", message: sentence(decided.note?.message ?? "It has quota"), since };
}

function pending(one: Case, { view }: Analysis): Standing {
  const { seen, decided } = one;
  const since = sinceOf(seen, "Evicted") ?? tidyTime(seen.workload.metadata.creationTimestamp);
  const action = nextAction(one);
  if (action) return { state: "Pending", health: "moving", message: intent(view, action), since };
  const { reason = "", message = "It waits for its turn" } = decided.note ?? {};
  if (HOPELESS.has(reason)) return { state: "Inadmissible", health: "failing", message: sentence(message), since };
  return { state: "Pending", health: "waiting", message: sentence(message), since };
}

/** What the decision changes, where that moves the Workload on. */
function nextAction({ seen, decided }: Case): string | undefined {
  const becomes = (type: string) => decided.is(type) && !seen.is(type);
  if (becomes("Finished")) return `finish it (${decided.condition("Finished")?.reason})`;
  if (decided.is("DeactivationTarget")) return `deactivate it (${decided.condition("DeactivationTarget")?.reason})`;
  if (becomes("Evicted")) return `evict it (${decided.condition("Evicted")?.reason})`;
  if (becomes("Admitted")) return "admit it";
  if (becomes("QuotaReserved")) return "reserve quota for it";
  return seen.heldAdmission && !decided.heldAdmission ? "take its reservation back" : undefined;
}

function sinceOf(desired: DesiredWorkload, type: string): string | undefined {
  return desired.is(type) ? tidyTime(desired.condition(type)?.lastTransitionTime) : undefined;
}
