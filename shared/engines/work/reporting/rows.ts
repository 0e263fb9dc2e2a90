import { taskSubject, WANTED } from "#contract/engine.ts";
import { type Health, intent, type Part, type Row, type ReportedState, type StatusView } from "#contract/reporting.ts";
import { describeObject, describeRef, type ObjectRef } from "#kube/object.ts";
import { compareText } from "#util/json.ts";
import { counted, tally } from "#util/words.ts";
import { cachedIn } from "../cached.ts";
import { nextReconcile } from "../due.ts";
import { WORKS } from "../names.ts";
import { type Finding, isSettled, meaningOf, type Progress, readProgress, type Report } from "../progress.ts";
import { TOO_LARGE } from "../reconcile/reconcile.ts";
import { readWatches } from "../watches.ts";

/** A Work, with what its last reconcile left. */
export interface Analysis {
  subject: ObjectRef;
  key: string;
  progress: Progress | undefined;
  /** The Work or one of its objects has changed since that reconcile. */
  isStale: boolean;
}

const WORST_FIRST: [Health, string][] = [
  ["failing", "Failed"],
  ["waiting", "NotApplied"],
  ["moving", "NotAvailable"],
];

export function analyseWorks(view: StatusView): Analysis[] {
  const watches = readWatches(view);
  const cachedOf = cachedIn(view, watches);
  return view.all(watches.works).map(({ metadata }) => {
    const key = describeObject(WORKS, metadata);
    const progress = readProgress(view.savedProgress.get(key)?.progress);
    const { due, contested } = nextReconcile(
      { progress, cached: cachedOf(metadata), wakeAt: undefined },
      progress?.at ?? view.now,
    );
    const subject = { kind: WORKS.kind, namespace: metadata.namespace, name: metadata.name };
    return { subject, key, progress, isStale: due !== undefined || contested.length > 0 };
  });
}

export function rowOf(work: Analysis, view: StatusView): Row {
  const findings = work.progress?.report?.findings.toSorted((a, b) => a.wave - b.wave || a.ordinal - b.ordinal) ?? [];
  return { ...work.subject, ...workState(work, view), parts: findings.map((finding) => partOf(finding, view)) };
}

export function partOf(finding: Finding, view: StatusView): Part {
  const { ordinal, kind, namespace, name, wave, state, cause, since, drift, withheld } = finding;
  const subject = kind && name ? { kind, namespace, name } : undefined;
  const { health, message } = meaningOf(state);
  const action =
    withheld && health === "waiting" ? ` ${intent(view, state === "Missing" ? "create it" : "apply it")}` : "";
  return {
    name: subject ? describeRef(subject) : `manifest ${ordinal}`,
    group: `wave ${wave}`,
    subject,
    state,
    health,
    message: cause ?? message + action,
    since,
    drift,
  };
}

function workState({ key, progress, isStale }: Analysis, view: StatusView): ReportedState {
  const failure = view.notes.get(taskSubject({ key }))?.find(({ reason }) => reason === "Failing");
  if (failure) return { state: "Failed", health: "failing", message: failure.message };
  const report = progress?.report;
  if (!report) return { state: "Pending", health: "moving", message: "Tender has not read it yet." };
  const standing = stateFromReport(report);
  if (isStale && standing.health === "settled") {
    return {
      state: "Checking",
      health: "moving",
      message: "It or one of its objects has changed since the last look.",
    };
  }
  const isUnreported = view.notes.get(key)?.some(({ reason }) => reason === WANTED);
  if (standing.health !== "settled" || !isUnreported) return standing;
  return { state: "Unreported", health: "waiting", message: `${standing.message} ${intent(view, "update the Work")}` };
}

function stateFromReport({ halt, states, findings, since }: Report): ReportedState {
  if (halt === "Deleting") return { state: halt, health: "moving", message: "It is being deleted." };
  if (halt === "TooLarge") return { state: halt, health: "failing", message: TOO_LARGE };
  const message = `${counted(states.length, "manifest")}${states.length > 0 ? ": " : ""}${tally(states)}.`;
  const healths = new Set(states.map((state) => meaningOf(state).health));
  const [health, state] = WORST_FIRST.find(([worst]) => healths.has(worst)) ?? [];
  if (health && state) {
    const times = findings.flatMap((finding) => (isSettled(finding.state) ? [] : (finding.since ?? [])));
    return { state, health, message, since: times.sort(compareText)[0] };
  }
  const isCompared = states.some((one) => one !== "Available");
  return { state: isCompared ? "DiffReported" : "Available", health: "settled", message, since };
}
