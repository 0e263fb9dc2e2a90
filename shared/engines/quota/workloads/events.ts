import type { Event } from "#contract/engine.ts";
import { type Condition, findCondition } from "#kube/conditions.ts";
import type { Draft } from "./draft.ts";

/** The Events that announce a status write. Only a condition with a new status or reason has one, so none repeats. */
export function eventsOf({ workload, status, events }: Draft): Event[] {
  const changed = status.conditions.filter(({ type, status: now, reason }) => {
    const old = findCondition(workload.status.conditions, type);
    return old?.status !== now || old.reason !== reason;
  });
  return [...changed.flatMap((condition) => eventFor(condition) ?? []), ...events];
}

function eventFor({ type, status, reason, message }: Condition): Event | undefined {
  if (status !== "True") {
    const isRefusal = type === "QuotaReserved" && reason !== "PendingEvaluation";
    return isRefusal ? { type: "Warning", reason, message } : undefined;
  }
  switch (type) {
    case "QuotaReserved":
    case "Admitted":
    case "Preempted":
      return { type: "Normal", reason: type, message };
    case "Evicted":
      return { type: "Normal", reason: `EvictedDueTo${reason}`, message };
    case "DeactivationTarget":
      if (reason !== "AdmissionCheck") return undefined;
      return { type: "Warning", reason: "AdmissionCheckRejected", message: `Deactivated due to ${message}` };
    default:
      return undefined;
  }
}
