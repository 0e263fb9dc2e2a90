import type { ConditionState } from "#kube/conditions.ts";
import { goJson } from "#util/go-json.ts";
import type { Difference, Entry, Work, WorkStatus } from "../objects.ts";

/** Nine tenths of what etcd takes for one object. */
const MAX_WORK_BYTES = 1_415_578;
const SHORT_MESSAGE_LENGTH = 200;
export const OMITTED = "(omitted)";

export const TRIMMED: ConditionState = {
  type: "StatusTrimmed",
  status: true,
  reason: "Oversized",
  message: "The Work would be too large with its whole status, so details are left out.",
};

export function isOversized(work: Work, status: WorkStatus): boolean {
  return Buffer.byteLength(goJson({ ...work, status })) > MAX_WORK_BYTES;
}

/** Trimming what is trimmed changes nothing. */
export function trim(work: Work, status: WorkStatus): WorkStatus {
  const trimmed = { ...status, manifestConditions: status.manifestConditions.map(withoutDetails) };
  if (!isOversized(work, trimmed)) return trimmed;
  // Many long refusals would otherwise keep the whole status from being written.
  return { ...status, manifestConditions: trimmed.manifestConditions.map(withShortMessages) };
}

function withoutDetails({ identifier, conditions, driftDetails, diffDetails }: Entry): Entry {
  return {
    identifier,
    conditions,
    driftDetails: driftDetails && { ...driftDetails, observedDrifts: abridge(driftDetails.observedDrifts) },
    diffDetails: diffDetails && { ...diffDetails, observedDiffs: abridge(diffDetails.observedDiffs) },
  };
}

function abridge([first, ...others]: Difference[]): Difference[] {
  if (!first) return [];
  const path = others.length > 0 ? `${first.path} and ${others.length} more path(s)` : first.path;
  return [{ path, valueInHub: OMITTED, valueInMember: OMITTED }];
}

function withShortMessages(entry: Entry): Entry {
  const conditions = entry.conditions.map((old) => ({ ...old, message: old.message.slice(0, SHORT_MESSAGE_LENGTH) }));
  return { ...entry, conditions };
}
