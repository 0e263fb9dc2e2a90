import { type ConditionState, findCondition, isTrue } from "#kube/conditions.ts";
import type { Entry, Strategy } from "../objects.ts";

const NOT_DIFFED = "SomeManifestsHaveNotReportedDiff";

/** The Work's own conditions. With no manifests, each holds. */
export function summarise(entries: readonly Entry[], { type: strategy }: Strategy): ConditionState[] {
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
