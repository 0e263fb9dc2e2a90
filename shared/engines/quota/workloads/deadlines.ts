import { formatTime } from "#util/time.ts";
import type { Settings } from "../settings.ts";
import type { Draft } from "./draft.ts";
import { evict, targetForDeactivation } from "./transitions.ts";

/** Evicts an admitted Workload whose pods are late, with a longer backoff each time, up to the limit. */
export function enforcePodsReady(draft: Draft, { waitForPodsReady }: Settings): void {
  const { enable, timeout, recoveryTimeout = timeout, requeuingStrategy } = waitForPodsReady;
  if (!enable || draft.is("PodsReady")) return;
  const isRecovering = draft.condition("PodsReady")?.reason === "WaitForRecovery";
  if (isRecovering && recoveryTimeout === 0) return;
  if (!draft.isDue(isRecovering ? draft.since("PodsReady") + recoveryTimeout : draft.since("Admitted") + timeout))
    return;

  const { backoffLimitCount = Infinity, backoffBaseSeconds, backoffMaxSeconds } = requeuingStrategy;
  const count = Math.max(0, draft.status.requeueState?.count ?? 0) + 1;
  if (count > backoffLimitCount) {
    return targetForDeactivation(draft, "RequeuingLimitExceeded", "exceeding the maximum number of re-queuing retries");
  }
  const seconds = Math.min(backoffBaseSeconds * 2 ** Math.min(count - 1, 32), backoffMaxSeconds);
  draft.put("requeueState", { count, requeueAt: formatTime(draft.now + seconds * 1000) });
  evict(draft, {
    reason: "PodsReadyTimeout",
    message: `Exceeded the PodsReady timeout ${draft.key}`,
    underlyingCause: isRecovering ? "WaitForRecovery" : "WaitForStart",
  });
}

/** Switches an admitted Workload off once its past and present admissions add up to its limit. */
export function enforceExecutionTime(draft: Draft): void {
  const limit = draft.workload.spec.maximumExecutionTimeSeconds;
  if (limit === undefined) return;
  const remaining = limit - (draft.status.accumulatedPastExecutionTimeSeconds ?? 0);
  if (!draft.isDue(draft.since("Admitted") + remaining * 1000)) return;
  targetForDeactivation(draft, "MaximumExecutionTimeExceeded", "exceeding the maximum execution time");
}

export function enforceRetention(draft: Draft, { objectRetentionPolicies }: Settings): void {
  const { afterFinished } = objectRetentionPolicies.workloads;
  if (afterFinished === undefined || draft.workload.metadata.deletionTimestamp) return;
  if (!draft.isDue(draft.since("Finished") + afterFinished)) return;
  draft.edit = { verb: "delete", reason: "Delete it, since it finished longer ago than the retention policy keeps" };
}
