import * as z from "zod";
import type { Fields } from "#util/json.ts";

const ExpiringJob = z.object({
  apiVersion: z.literal("batch/v1"),
  kind: z.literal("Job"),
  spec: z.object({ ttlSecondsAfterFinished: z.int() }),
  status: z.object({ conditions: z.array(z.object({ type: z.string(), status: z.string() })).nullish() }).nullish(),
});

export function isJob({ apiVersion, kind }: Fields): boolean {
  return apiVersion === "batch/v1" && kind === "Job";
}

/**
 * Of a Job that Kubernetes deletes some time after it has finished, that time and how the Job has ended. Undefined for
 * any other object. Such a Job is not missing once it is gone, so whoever applies it must record that it has run.
 */
export function expiryOf(object: Fields): { ttlMs: number; ending?: string } | undefined {
  const job = isJob(object) ? ExpiringJob.safeParse(object).data : undefined;
  if (!job) return undefined;
  const ending = job.status?.conditions?.find(
    ({ type, status }) => /^(Complete|Failed)$/.test(type) && status === "True",
  );
  return { ttlMs: job.spec.ttlSecondsAfterFinished * 1000, ending: ending?.type };
}
