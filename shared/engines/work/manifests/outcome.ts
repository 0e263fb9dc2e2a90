import type { Note } from "#contract/engine.ts";
import type { Condition } from "#kube/conditions.ts";
import type { Difference, Live } from "../objects.ts";

/** Results that may pass with no change to the Work or the object, so that only trying again can tell. */
const PASSING_FAILURES = [
  "DecodingErred",
  "FailedToFindObjInMemberCluster",
  "FailedToTakeOver",
  "FailedToRunDriftDetection",
  "FailedToReportDiff",
  "ManifestApplyFailed",
] as const;

export function isTransient(result: string | undefined): boolean {
  return PASSING_FAILURES.some((failure) => failure === result);
}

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
    | "Applied"
    | "HeldBack";
  message: string;
  /** Given where the message has the server's own words, which are only for the Work's status. */
  safeMessage?: string;
  /** The write that was held back. */
  wish?: Note;
  /** The object as it was last seen. */
  live?: Live;
  /** Given for a Job that its TTL removes, or has removed. */
  jobRun?: Condition;
  drifts?: Difference[];
  diffs?: Difference[];
}
