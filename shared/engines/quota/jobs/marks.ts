import type { Job } from "../facts/job.ts";
import { MAX_EXEC_TIME_LABEL, POD_SET_LABEL, PREBUILT_LABEL, STOPPING_ANNOTATION } from "../names.ts";

/** A label's or an annotation's value, if it is one that the Workload CRD would take. */
export function positiveInteger(text = ""): number | undefined {
  const value = /^\+?\d+$/.test(text) ? Number(text) : 0;
  return value > 0 && value < 2 ** 31 ? value : undefined;
}

export function executionLimitOf({ metadata }: Pick<Job, "metadata">): number | undefined {
  return positiveInteger(metadata.labels?.[MAX_EXEC_TIME_LABEL]);
}

export function prebuiltNameOf({ metadata }: Job): string | undefined {
  return metadata.annotations?.[PREBUILT_LABEL] || metadata.labels?.[PREBUILT_LABEL] || undefined;
}

export function isStopping({ metadata }: Pick<Job, "metadata">): boolean {
  return metadata.annotations?.[STOPPING_ANNOTATION] === "true";
}

/** Whether its templates carry what a start adds. */
export function wasStarted({ podSets = [] }: Job): boolean {
  return podSets.some(({ template }) => template.metadata.labels?.[POD_SET_LABEL] !== undefined);
}

/** Suspending is not enough, whoever did it: nothing of its last start may be left either. */
export function isStopped(job: Job): boolean {
  return job.isSuspended && !isStopping(job) && !job.hasStarted && !wasStarted(job);
}
