import * as z from "zod";
import type { Review } from "#contract/engine.ts";
import { Labels } from "#kube/selectors.ts";
import type { Adapter } from "../jobs/adapter.ts";
import { asksToBeQueued, exemptNamespaces } from "../jobs/managed.ts";
import { saysSuspended, withSuspend } from "../jobs/suspension.ts";
import type { Settings } from "../settings.ts";

const Job = z.looseObject({ metadata: z.looseObject({ labels: Labels.optional() }) });

/**
 * Only Tender may let a queued job make more pods, and its own writes are not sent here. So an edit that resumes or
 * enlarges one is accepted with the job suspended, and Tender starts it once it is admitted as it now is.
 */
export function editedJob(adapter: Adapter, { object, oldObject, namespace }: Review, settings: Settings) {
  const { data: job } = Job.safeParse(object);
  if (!job || exemptNamespaces(settings).includes(namespace) || !asksToBeQueued(job.metadata, settings))
    return undefined;
  if (saysSuspended(adapter, job)) return undefined;
  const runsMore = saysSuspended(adapter, oldObject) || grows(adapter, job, oldObject);
  return runsMore ? withSuspend(adapter, true, job) : undefined;
}

function grows({ schema }: Adapter, object: unknown, oldObject: unknown): boolean {
  const [job, old] = [object, oldObject].map((one) => schema.safeParse(one).data);
  if (!job || !old || job.outcome) return false;
  return job.podSets.some(({ count }, index) => count > (old.podSets[index]?.count ?? 0));
}
