import type { Difference, Live } from "../objects.ts";

/** Results that may pass with no change to the Work or the object, so that only trying again can tell. */
export const PASSING_FAILURES = [
  "DecodingErred",
  "FailedToFindObjInMemberCluster",
  "FailedToTakeOver",
  "FailedToRunDriftDetection",
  "FailedToReportDiff",
  "ManifestApplyFailed",
] as const;

export const REPORTED = ["NoDiffFound", "FoundDiff", "FoundDiffInDegradedMode"] as const;

/** How one manifest's turn ended. */
export interface Outcome {
  result:
    | (typeof PASSING_FAILURES)[number]
    | (typeof REPORTED)[number]
    | "FoundGenerateName"
    | "Duplicated"
    | "NotTakenOver"
    | "FoundDrifts"
    | "FoundDriftsInDegradedMode"
    | "Applied";
  message: string;
  /** The object as it was last seen. */
  live?: Live;
  drifts?: Difference[];
  diffs?: Difference[];
}
