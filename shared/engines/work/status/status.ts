import { type ConditionState, findCondition, isTrue, setCondition } from "#kube/conditions.ts";
import { TaskClient } from "#toolkit/client.ts";
import { goJson } from "#util/go-json.ts";
import { isValid, keyOf, type Listed, type Outcome } from "../manifests/manifest.ts";
import { APPLIED_WORKS, WORKS } from "../names.ts";
import { AppliedWork, type Difference, type Entry, type Strategy, Work, type WorkStatus } from "../objects.ts";
import { nextEntry, preparingEntry, previousEntries, withConditions } from "./entries.ts";

export const REPORTING = "Report on the manifests";

/** What a reconcile found. A valid manifest with no outcome was not processed, and keeps what the statuses say of it. */
export interface Findings {
  manifests: readonly Listed[];
  outcomes: ReadonlyMap<Listed, Outcome>;
  /** False where time ran short. The Work's own conditions then wait for the reconcile that finishes. */
  isFinished: boolean;
}

export function workStatus(work: Work, { manifests, outcomes, isFinished }: Findings, now: number): WorkStatus {
  const previous = previousEntries(work);
  const manifestConditions = manifests.map((manifest) => {
    const old = { conditions: [], ...previous(manifest), identifier: manifest.identifier };
    const outcome = isValid(manifest) ? outcomes.get(manifest) : manifest.outcome;
    return outcome ? nextEntry(old, outcome, work, now) : old;
  });

  const { conditions } = work.status;
  const at = { now, generation: work.metadata.generation };
  const states = summarise(manifestConditions, work.spec.applyStrategy);
  const whole = { manifestConditions, conditions: isFinished ? withConditions(conditions, states, at) : conditions };
  const keepsTrimmedEntries = isTrue(conditions, TRIMMED.type) && outcomes.size < manifests.filter(isValid).length;
  if (!keepsTrimmedEntries && !isOversized(work, whole)) return whole;
  const marked = isFinished
    ? withConditions(conditions, [...states, TRIMMED], at)
    : setCondition(conditions, TRIMMED, at);
  return trim(work, { manifestConditions, conditions: marked });
}

export async function writeWorkStatus(
  client: TaskClient,
  work: Work,
  status: WorkStatus,
  reason: string,
): Promise<Work> {
  if (goJson(status) === goJson(work.status)) return work;
  const target = work.metadata;
  return client.write(Work, {
    verb: "merge",
    resource: WORKS,
    target,
    subresource: "status",
    body: { status },
    reason,
  });
}

/** The entries stay, since they are the record of what earlier generations put on the member. */
export function refuseWork(client: TaskClient, work: Work, message: string): Promise<Work> {
  const state = { type: "Applied", status: false, reason: "SomeManifestsAreNotApplied", message };
  const at = { now: client.now(), generation: work.metadata.generation };
  const conditions = withConditions(work.status.conditions, [state], at);
  return writeWorkStatus(client, work, { ...work.status, conditions }, "Refuse the Work");
}

export async function reportApplied(client: TaskClient, appliedWork: AppliedWork, { manifests, outcomes }: Findings) {
  const uids = new Map(appliedWork.status.appliedResources.map((applied) => [keyOf(applied), applied.uid]));
  const appliedResources = manifests.filter(isValid).flatMap((manifest) => {
    const outcome = outcomes.get(manifest);
    const uid = outcome ? outcome.result === "Applied" && outcome.live?.metadata.uid : uids.get(manifest.key);
    return uid ? { ...manifest.identifier, uid } : [];
  });
  if (goJson(appliedResources) === goJson(appliedWork.status.appliedResources)) return appliedWork;
  return client.write(AppliedWork, {
    verb: "merge",
    resource: APPLIED_WORKS,
    target: appliedWork.metadata,
    subresource: "status",
    body: { status: { appliedResources } },
    reason: "List the applied objects",
  });
}

/** Whether the Work has a generation to apply for the first time, so that its status may list other objects. */
export function isRevised({ metadata, spec, status }: Work): boolean {
  const isCurrent = findCondition(status.conditions, "Applied")?.observedGeneration === metadata.generation;
  return spec.applyStrategy.type !== "ReportDiff" && !isCurrent;
}

/** The status is the first record of what may exist on the member, so it lists an object before that is created. */
export function writeAhead(client: TaskClient, work: Work, manifests: Listed[]): Promise<Work> {
  const previous = previousEntries(work);
  const manifestConditions = manifests.flatMap(
    (manifest) => previous(manifest) ?? (isValid(manifest) ? preparingEntry(manifest, work, client.now()) : []),
  );
  return writeWorkStatus(
    client,
    work,
    { ...work.status, manifestConditions },
    "List the manifests before applying them",
  );
}

const NOT_DIFFED = "SomeManifestsHaveNotReportedDiff";

/** The Work's own conditions. With no manifests, each holds. */
function summarise(entries: readonly Entry[], { type: strategy }: Strategy): ConditionState[] {
  const all = (type: string, verb: string, [reason, otherwise]: [string, string]): ConditionState => {
    const lacking = entries.filter(({ conditions }) => !isTrue(conditions, type)).length;
    if (lacking === 0) return { type, status: true, reason, message: `Every manifest is ${verb}.` };
    return {
      type,
      status: false,
      reason: otherwise,
      message: `Not ${verb}: ${lacking} of ${entries.length} manifests.`,
    };
  };
  if (strategy === "ReportDiff") return [all("DiffReported", "compared", ["AllManifestsDiffReported", NOT_DIFFED])];

  const applied = all("Applied", "applied", ["AllManifestsApplied", "SomeManifestsAreNotApplied"]);
  if (!applied.status) return [applied];
  const isTracked = entries.every(
    ({ conditions }) => findCondition(conditions, "Available")?.reason !== "NotTrackable",
  );
  const available = isTracked ? "AllManifestsAvailable" : "WorkNotTrackable";
  return [applied, all("Available", "available", [available, "SomeManifestsAreNotAvailable"])];
}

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

function isOversized(work: Work, status: WorkStatus): boolean {
  return Buffer.byteLength(goJson({ ...work, status })) > MAX_WORK_BYTES;
}

/** Trimming what is trimmed changes nothing. */
function trim(work: Work, status: WorkStatus): WorkStatus {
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
