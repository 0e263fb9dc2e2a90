import { type Note, WANTED } from "#contract/engine.ts";
import { findCondition } from "#kube/conditions.ts";
import { describeObject } from "#kube/object.ts";
import { MAX_WITHHELD, withheldNote } from "#toolkit/observe.ts";
import { isTransient } from "../manifests/outcome.ts";
import { WORKS } from "../names.ts";
import type { Work } from "../objects.ts";
import type { Report } from "../progress.ts";
import { previousEntries, verdictOf } from "../status/entries.ts";
import { type Findings, REPORTING } from "../status/report.ts";

/** The writes to a Work's objects that an observing visit has held back, or else the one to its status. */
export function withheldIn(report: Report, work: Work, findings: Findings): Note[] {
  const withheld = report.findings.flatMap(({ kind = "", namespace, name = "", wish }) =>
    wish ? { subject: describeObject({ kind }, { namespace, name }), ...wish } : [],
  );
  if (withheld.length > 0 || !findings.isFinished) return withheld;

  const subject = describeObject(WORKS, work.metadata);
  const overall = work.spec.applyStrategy.type === "ReportDiff" ? "DiffReported" : "Applied";
  const isStale = findCondition(work.status.conditions, overall)?.observedGeneration !== work.metadata.generation;
  if (isStale) return [withheldNote(subject, REPORTING, false)];
  // Another agent's wording and times are no reason to write.
  const shown = previousEntries(work);
  const disputed = findings.manifests.flatMap((one, ordinal) =>
    verdictOf(shown(one)).state === report.states[ordinal] ? [] : [report.states[ordinal]],
  );
  // A failure may be the observer's alone, such as a read that its credentials do not allow.
  return disputed.length > 0
    ? [withheldNote(subject, REPORTING, report.isApproximate === true || disputed.every(isTransient))]
    : [];
}

/** One for each object, the certain ones first. */
export function firstWithheld(withheld: readonly Note[]): Note[] {
  const seen = new Set<string>();
  return withheld
    .toSorted((a, b) => Number(b.reason === WANTED) - Number(a.reason === WANTED))
    .filter(({ subject }) => !seen.has(subject) && seen.add(subject))
    .slice(0, MAX_WITHHELD);
}
