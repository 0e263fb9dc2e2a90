import { type Condition, type ConditionState, findCondition, setCondition } from "#kube/conditions.ts";
import { goJson } from "#util/go-json.ts";
import { formatTime } from "#util/time.ts";
import { keyOf, type Listed, type Outcome, REPORTED } from "../manifests/manifest.ts";
import { JOB_FINISHED } from "../names.ts";
import type { Entry, Work } from "../objects.ts";
import { availabilityOf, NOT_TRACKABLE } from "./availability.ts";

/** Finds the entry that a manifest continues. Where several have its key, its own place decides, or else the first. */
export function previousEntries({ status: { manifestConditions } }: Work): (manifest: Listed) => Entry | undefined {
  const keyed = manifestConditions.map((entry) => [keyOf(entry.identifier), entry] as const);
  const firsts = new Map(keyed.toReversed());
  return ({ key, identifier }) => {
    const [keyInPlace, inPlace] = keyed[identifier.ordinal] ?? [];
    return keyInPlace === key ? inPlace : firsts.get(key);
  };
}

export function preparingEntry({ identifier }: Listed, { metadata }: Work, now: number): Entry {
  const state = { type: "Applied", status: false, reason: "PreparingToProcess", message: "It is about to be applied." };
  return { identifier, conditions: withConditions([], [state], { now, generation: metadata.generation }) };
}

/** One word for what an entry says, whichever agent wrote it, and the time of the condition that says it. */
export function stateOfEntry(entry: Entry | undefined): { state: string; since?: string } {
  const verdict = findCondition(entry?.conditions, "Applied") ?? findCondition(entry?.conditions, "DiffReported");
  if (!verdict || verdict.reason === "PreparingToProcess") return { state: "Pending" };
  if (verdict.type !== "Applied" || verdict.status !== "True") {
    return { state: verdict.reason.replace(/InDegradedMode$/, ""), since: verdict.lastTransitionTime };
  }
  const available = findCondition(entry?.conditions, "Available");
  return { state: available?.status === "True" ? "Available" : "NotAvailable", since: available?.lastTransitionTime };
}

export function nextEntry(old: Entry, outcome: Outcome, { spec }: Work, now: number): Entry {
  const { result, live, drifts = [], diffs = [] } = outcome;
  const generation = live?.metadata.generation;
  const time = formatTime(now);
  const states = spec.applyStrategy.type === "ReportDiff" ? [diffReported(outcome)] : appliedAndAvailable(outcome);
  const entry: Entry = {
    identifier: old.identifier,
    conditions: withJobRun(withConditions(old.conditions, states, { now, generation }), outcome),
  };

  if (drifts.length > 0) {
    entry.driftDetails = observed(old.driftDetails, time, {
      firstDriftedObservedTime: old.driftDetails?.firstDriftedObservedTime ?? time,
      observedInMemberClusterGeneration: generation ?? 0,
      observedDrifts: drifts,
    });
  }
  if (diffs.length > 0) {
    entry.diffDetails = observed(old.diffDetails, time, {
      firstDiffedObservedTime: old.diffDetails?.firstDiffedObservedTime ?? time,
      observedInMemberClusterGeneration: live && (generation ?? 0),
      observedDiffs: diffs,
    });
  }
  const isMirrored = spec.reportBackStrategy?.type === "Mirror" && result === "Applied";
  if (isMirrored && live?.status !== undefined) {
    const { apiVersion, kind, status } = live;
    entry.backReportedStatus = observed(old.backReportedStatus, time, { observedStatus: { apiVersion, kind, status } });
  }
  // The last status of a Job that is gone is all that is left of it.
  if (isMirrored && !live && old.backReportedStatus) entry.backReportedStatus = old.backReportedStatus;
  return entry;
}

function diffReported({ result, message }: Outcome): ConditionState {
  const status = REPORTED.some((reported) => reported === result);
  return { type: "DiffReported", status, reason: status ? result : "FailedToReportDiff", message };
}

function appliedAndAvailable({ result, message, live }: Outcome): ConditionState[] {
  const applied = { type: "Applied", status: result === "Applied", reason: result, message };
  // Only a Job that has run is applied and yet missing.
  return applied.status
    ? [applied, { type: "Available", ...(live ? availabilityOf(live) : NOT_TRACKABLE) }]
    : [applied];
}

/** The record outlasts a failure or a report, or the Job would run again afterwards. */
function withJobRun(conditions: Condition[], { result, jobRun }: Outcome): Condition[] {
  const record = result === "Applied" ? jobRun : findCondition(conditions, JOB_FINISHED);
  return [...conditions.filter(({ type }) => type !== JOB_FINISHED), ...(record ? [record] : [])];
}

/** The time moves only with what was observed, since a timestamp alone is no change. */
function observed<Seen>(old: { observationTime: string } | undefined, time: string, seen: Seen) {
  const unchanged = old && { ...seen, observationTime: old.observationTime };
  return unchanged && goJson(unchanged) === goJson(old) ? unchanged : { ...seen, observationTime: time };
}

const MAX_MESSAGE_LENGTH = 32_768;
const OUR_TYPES = ["Applied", "Available", "DiffReported", "StatusTrimmed"];

/** Sets these conditions in place, and removes those of ours that no longer apply. */
export function withConditions(
  old: readonly Condition[],
  states: readonly ConditionState[],
  at: { now: number; generation?: number },
): Condition[] {
  const kept = old.filter(({ type }) => !OUR_TYPES.includes(type) || states.some((state) => state.type === type));
  return states.reduce((conditions, state) => setCondition(conditions, keepingOldMessage(state, old), at), kept);
}

/** Another agent's wording of the same good news stands, so that taking over from it needs no write. */
function keepingOldMessage(state: ConditionState, old: readonly Condition[]): ConditionState {
  const last = findCondition(old, state.type);
  const message = state.status && last?.reason === state.reason ? last.message : state.message;
  return { ...state, message: message.slice(0, MAX_MESSAGE_LENGTH) };
}
